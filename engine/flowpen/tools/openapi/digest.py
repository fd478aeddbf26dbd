"""What is kept of a document: its operations, in terms that no version of the format owns."""

from typing import Any, Literal

from msgspec import Struct

from flowpen.tools.spec import ToolSpec

Schema = dict[str, Any]
Place = Literal["path", "query", "header", "cookie", "body"]
BodyKind = Literal["json", "form", "multipart", "text", "file"]

DEFS = "#/$defs/"


class Parameter(Struct, omit_defaults=True):
    name: str
    """In the request. In the body, an empty name stands for all of it."""
    place: Place
    style: str = "form"
    """As OpenAPI 3 names them, or `tabDelimited`, `json` or `file`."""
    explode: bool = True
    default: Any = None
    """Of one that the server requires."""


class Operation(Struct, omit_defaults=True):
    name: str
    description: str
    method: str
    path: str
    schema: Schema
    parameters: dict[str, Parameter] = {}
    """By the name that a model sees."""
    body: BodyKind | None = None
    media_type: str = ""
    needs_body: bool = False
    is_open: bool = False
    """Whether the document says that it takes no credential."""
    definitions: list[str] = []
    """The shared schemas that it refers to."""
    vague: list[str] = []
    """Those that are left open, since they would make the tool too long for a model."""


class Digest(Struct):
    operations: list[Operation]
    definitions: dict[str, Schema]
    paths: list[str]
    """All of the document's, whether or not they are tools."""

    def spec_of(self, operation: Operation) -> ToolSpec:
        shared: Schema = {name: {} for name in operation.vague}
        shared |= {name: self.definitions[name] for name in operation.definitions}
        schema = operation.schema | {"$defs": shared} if shared else operation.schema
        return ToolSpec(operation.name, operation.description, schema)
