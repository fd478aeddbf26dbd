from typing import ClassVar

from flowpen.components.lfx import Lfx


class LfxCode(Lfx):
    """Runs the node's `code`, a custom component that needs lfx's internals, on the real lfx."""

    has_code: ClassVar = True
