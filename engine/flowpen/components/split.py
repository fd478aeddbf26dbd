import re
from typing import Annotated, ClassVar

from msgspec import Meta

from flowpen.component import Component, Context, Outputs, doc


class Split(Component):
    """Cuts text into a list, at any of several delimiters."""

    text: Annotated[str, doc("The text.")] = ""
    delimiters: Annotated[
        list[Annotated[str, Meta(min_length=1)]], doc("Where to cut.", min_length=1)
    ] = [","]
    tidy: Annotated[bool, doc("Trims each piece, and drops the empty ones.")] = False

    outputs: ClassVar = {"items": "The pieces."}

    def run(self, context: Context) -> Outputs:
        pieces = re.split("|".join(map(re.escape, self.delimiters)), str(self.text))
        return {"items": list(filter(None, map(str.strip, pieces))) if self.tidy else pieces}
