import re
from typing import Annotated, ClassVar

from flowpen.component import Component, Context, Outputs, doc


class ReplaceText(Component):
    """Replaces pieces of a text, all in one pass. Nothing is a pattern."""

    text: Annotated[str, doc("The text.", tool=True)]
    replacements: Annotated[dict[str, str], doc("By piece, what takes its place.")]

    outputs: ClassVar = {"text": "The new text."}

    def run(self, context: Context) -> Outputs:
        text = str(self.text)
        pieces = [piece for piece in self.replacements if piece and piece in text]
        if pieces:
            pattern = "|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))
            text = re.sub(pattern, lambda found: self.replacements[found[0]], text)
        return {"text": text}
