"""`flowpen schema`: the JSON Schema of a flow file, for editors."""

from argparse import Namespace

from flowpen.formats.native.schema import flow_schema
from flowpen_cli import output


def main(options: Namespace) -> int:
    output.print_json(flow_schema())
    return 0
