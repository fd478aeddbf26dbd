from typing import Annotated, ClassVar

from flowpen.component import Component, Context, Outputs, doc


class Text(Component):
    """A piece of text, usually a template: a prompt, for one."""

    text: Annotated[str, doc("The text.")] = ""

    outputs: ClassVar = {"text": "The text, with its references filled in."}

    def run(self, context: Context) -> Outputs:
        return {"text": str(self.text)}
