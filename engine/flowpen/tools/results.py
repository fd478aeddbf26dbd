"""What a tool gives back."""

from typing import Any

from msgspec import Struct

from flowpen.files import File
from flowpen.rendering import render
from flowpen.values import plain


class Text(Struct, frozen=True, tag="text"):
    text: str


class Json(Struct, frozen=True, tag="json"):
    value: Any


class Link(Struct, frozen=True, omit_defaults=True, tag="link"):
    url: str
    title: str = ""


class Variable(Struct, frozen=True, tag="variable"):
    """A named output."""

    name: str
    value: Any


Part = Text | Json | Link | File | Variable
"""An image is a file with an image's media type."""


class ToolResult(Struct):
    parts: list[Part]
    elapsed_ms: float = 0.0

    @property
    def text(self) -> str:
        """The result as a model reads it."""
        return "\n".join(map(_written, self.parts))

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]


def parts_of(value: Any) -> list[Part]:
    """A tool returns parts, or any value that a node could give."""
    if isinstance(value, Part):
        return [value]
    if isinstance(value, list) and value and all(isinstance(item, Part) for item in value):
        return value
    return [Text(str(value)) if isinstance(value, str) else Json(plain(value))]


def _written(part: Part) -> str:
    match part:
        case Text(text):
            return text
        case Json(value):
            return "null" if value is None else render(value)
        case Link(url, title):
            return f"{title}: {url}" if title else url
        case Variable(name, value):
            return f"{name}: {_written(Json(value))}"
        case File():
            about = ", ".join(filter(None, (part.name, part.media_type, part.url)))
            return f"[{'image' if part.is_image else 'file'}: {about}]"
