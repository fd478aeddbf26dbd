"""What a message can carry for display, beside its text."""

from typing import Any

from flowpen.compat.model import Model


class Source(Model):
    id: str | None = None
    display_name: str | None = None
    source: str | None = None


class Usage(Model):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None


class Properties(Model):
    text_color: str | None = None
    background_color: str | None = None
    edited: bool = False
    source: Source = Source()
    icon: str | None = None
    allow_markdown: bool = False
    positive_feedback: bool | None = None
    state: str = "complete"
    targets: list[Any] = []
    usage: Usage | None = None
    build_duration: float | None = None

    def __init__(self, /, source: Any = None, **values: Any) -> None:
        if isinstance(source, str):
            source = Source(id=source, display_name=source, source=source)
        super().__init__(source=Source.model_validate(source or {}), **values)


class _Content(Model):
    type: str = ""
    id: str | None = None
    duration: int | None = None
    header: dict[str, Any] = {}
    contents: list[Any] = []


class ContentBlock(_Content):
    type = "group"
    title: str = ""
    allow_markdown: bool = True
    media_url: list[str] | None = None


class TextContent(_Content):
    type = "text"
    text: str = ""


class JSONContent(_Content):
    type = "json"
    data: dict[str, Any] = {}


class CodeContent(_Content):
    type = "code"
    code: str = ""
    language: str = ""
    title: str | None = None


class MediaContent(_Content):
    type = "media"
    urls: list[str] = []
    caption: str | None = None


class ToolContent(_Content):
    type = "tool_use"
    name: str | None = None
    tool_input: dict[str, Any] = {}
    output: Any = None
    error: Any = None


class ErrorContent(_Content):
    type = "error"
    component: str | None = None
    field: str | None = None
    reason: str | None = None
    solution: str | None = None
    traceback: str | None = None
