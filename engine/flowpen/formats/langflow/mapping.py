"""What it takes to map one of Langflow's built-ins to one of our components."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypedDict, Unpack

from msgspec import Struct

from flowpen.flow import Node
from flowpen.formats.langflow.export import Field
from flowpen.formats.langflow.known_code import KnownCode
from flowpen.formats.langflow.settings import Settings
from flowpen.formats.langflow.tool_schema import TOOLKIT_METHOD

Role = Literal[
    "chat input", "text input", "chat output", "text output", "history", "router", "loop", "agent",
    "webhook", "notify", "listen",
]  # fmt: skip


class Listing(Struct, frozen=True):
    """How the catalog shows it, under the names of the newest release."""

    category: str
    type: str
    title: str
    outputs: dict[str, tuple[str, str]]
    """By name, each output's method and type."""
    hints: dict[str, dict[str, Any]] = {}
    """By field, what cannot be told from how the mapping reads it."""
    fills: tuple[str, ...] = ()
    """The fields that a model fills in tool mode."""
    summary: str = ""
    """If that of our component does not fit."""


class ToolOutput(Struct, frozen=True):
    """An older node's output of the type `Tool`."""

    name: str
    description: str
    fields: tuple[str, ...]
    """Those that a model fills. It must fill the first."""
    output: str
    """Our output that is the tool's result."""
    method: str = "build_tool"
    is_named: bool = False
    """Whether the node has fields for another `name` and `description`."""


class Builtin(Struct, frozen=True):
    lower: Callable[[Settings], Node]
    class_name: str
    types: Collection[str]
    """Its labels, which count only for a node that has no code."""
    outputs: dict[str, str | None]
    """Our output for each method that a release gave it. None for one that we cannot give."""
    ignores: Collection[str] = ()
    """Fields that change nothing here. Any other that is set and not read is refused."""
    inherits: Collection[str] = ()
    """The methods that its own source does not define."""
    role: Role | None = None
    listing: Listing | None = None
    tool: ToolOutput | None = None
    tool_stem: str = ""
    """What its tools' names start with, if not with their methods'."""
    lists_tools: Callable[[Settings], Node] | None = None
    """Lowers it in tool mode, if its tools are not its outputs."""
    tool_methods: Collection[str] = ()
    """Those that become tools, if its source does not tell."""
    made_outputs: str | tuple[str, ...] = ""
    """What the methods start with of outputs that the editor adds. Those keep their names."""
    routes: bool = False
    """Whether it leaves by only some of its outputs."""
    code_fields: Collection[str] = ()
    """The fields that it executes, which no tweak may change."""
    command: Callable[[Mapping[str, Field]], str | None] | None = None
    """Gives the command that its fields have it start, which counts as custom code."""
    sees_images: bool = False
    """Whether it takes the files of a Chat Input that is connected to its `input_value`."""

    @property
    def may_be_tool(self) -> bool:
        return self.role in (None, "history", "agent") and not self.routes

    def gives_tools(self, method: str | None) -> bool:
        return method == TOOLKIT_METHOD or (self.tool is not None and method == self.tool.method)

    def has_method(self, method: str, code: KnownCode | None) -> bool:
        is_there = code is None or method in self.inherits or code.defines(method)
        is_known = is_there and method in self.outputs
        return is_known or self.gives_tools(method) or self.is_made(method)

    def is_made(self, method: str | None) -> bool:
        return bool(self.made_outputs) and (method or "").startswith(self.made_outputs)


class _Traits(TypedDict, total=False):
    ignores: Collection[str]
    inherits: Collection[str]
    role: Role
    listing: Listing | None
    tool: ToolOutput
    tool_stem: str
    lists_tools: Callable[[Settings], Node]
    tool_methods: Collection[str]
    made_outputs: str | tuple[str, ...]
    routes: bool
    code_fields: Collection[str]
    command: Callable[[Mapping[str, Field]], str | None]
    sees_images: bool


def builtin(
    class_name: str, *types: str, outputs: dict[str, str | None], **traits: Unpack[_Traits]
) -> Callable[[Callable[[Settings], Node]], Builtin]:
    return lambda lower: Builtin(lower, class_name, (class_name, *types), outputs, **traits)
