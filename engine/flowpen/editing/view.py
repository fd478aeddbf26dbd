"""A flow as its author knows it, the same for every format."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from flowpen.needs import Need

Schema = dict[str, Any]
EdgeKind = Literal["data", "branch", "error", "tool", "order", "return"]

_Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Position(Struct, frozen=True, forbid_unknown_fields=True):
    x: _Coordinate
    y: _Coordinate


class FieldView(Struct):
    name: str
    title: str
    schema: Schema
    value: Any = None
    is_set: bool = False
    required: bool = False
    connectable: bool = False
    advanced: bool = False
    secret: bool = False
    variable: str | None = None


class OutputView(Struct):
    name: str
    title: str
    description: str = ""
    branch: bool = False
    in_body: bool = False
    """Whether it is for the nodes of its body, as a round's item is."""


class NodeView(Struct):
    id: str
    type: str
    title: str
    description: str = ""
    runs_as: str = "native"
    parent: str | None = None
    has_body: bool = False
    position: Position | None = None
    code: str | None = None
    fields: list[FieldView] = []
    outputs: list[OutputView] = []
    settings: dict[str, Any] = {}
    any_field: bool = False
    """Its code decides its fields, so any name may be given."""
    any_output: bool = False


class EdgeView(Struct, frozen=True):
    source: str
    output: str | None
    target: str
    field: str | None
    kind: EdgeKind


class Note(Struct):
    text: str
    position: Position | None


class Remark(Struct, frozen=True):
    """A problem or a warning, with the place in a form where it belongs."""

    code: str
    message: str
    node: str | None = None
    field: str | None = None


class FlowView(Struct, kw_only=True):
    flow_id: str | None = None
    version: int | None = None
    saved: bool = False
    name: str
    description: str
    endpoint_name: str | None
    format: str
    operations: tuple[str, ...]
    finished: bool
    runnable: bool = False
    nodes: list[NodeView]
    edges: list[EdgeView]
    notes: list[Note]
    inputs: list[dict[str, Any]]
    outputs: dict[str, Any]
    state: dict[str, Any]
    needs: list[Need] = []
    problems: list[Remark] = []
    warnings: list[Remark] = []
    added: list[str] = []
    """The ids of the nodes that a batch added, in its order."""
