"""`flowpen image`: builds the image that Docker sandboxes start from."""

import os
from argparse import Namespace

from flowpen_cli import output
from flowpen_core.settings import Settings
from flowpen_sandbox.backends.docker import image


def main(options: Namespace) -> int:
    name = options.tag or Settings.from_environment(os.environ).sandbox_image
    name = name or image.default_name()
    for text in image.build(name, base=options.base, network=options.network):
        if text.strip():
            output.note(text.rstrip())
    print(name)
    return 0
