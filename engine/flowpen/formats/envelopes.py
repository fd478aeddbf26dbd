"""What Langflow's API wraps around a graph: `data` in a flow, and several flows in one file."""

import json
from typing import Any

import msgspec

from flowpen.errors import BadFlow, TooLarge
from flowpen.formats.documents import parse
from flowpen.limits import MAX_FLOWS_PER_FILE


def split(content: bytes) -> list[bytes]:
    """The file of each flow that an upload holds. A single flow stays byte for byte."""
    match parse(content):
        case {"flows": list(flows)} | list(flows):
            if not flows:
                raise BadFlow("the file holds no flows", code="not_a_flow")
            if len(flows) > MAX_FLOWS_PER_FILE:
                raise TooLarge(f"a file holds at most {MAX_FLOWS_PER_FILE} flows")
            return [json.dumps(flow).encode() for flow in flows]
    return [content]


def data_of(content: bytes) -> bytes:
    """As JSON, the graph of a Langflow export, or the whole document of any other format."""
    document = parse(content)
    return msgspec.json.encode(document.get("data", document))


def with_data(content: bytes, data: dict[str, Any]) -> bytes:
    """The file with other `data` in place of what `data_of` gives."""
    document = parse(content)
    is_wrapped = "data" in document and "flowpen" not in data
    return json.dumps({**document, "data": data} if is_wrapped else data).encode()
