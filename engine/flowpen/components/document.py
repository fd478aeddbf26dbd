from typing import Annotated, ClassVar, Literal

from flowpen.component import Component, Context, Outputs, doc
from flowpen.files import File

_HEAD = '<!doctype html>\n<meta charset="utf-8">\n'


class Document(Component):
    """Turns Markdown into a file. In an HTML file, tags that the text holds stay text."""

    text: Annotated[str, doc("Markdown.")]
    format: Annotated[Literal["markdown", "html"], doc("The file's format.")] = "markdown"

    outputs: ClassVar = {"file": "`document.md` or `document.html`."}

    def run(self, context: Context) -> Outputs:
        text, ending = str(self.text), "md"
        if self.format == "html":
            from markdown_it import MarkdownIt

            text, ending = _HEAD + MarkdownIt("js-default").render(text), "html"
        data = text.encode()
        return {"file": File(f"document.{ending}", f"text/{self.format}", data, size=len(data))}
