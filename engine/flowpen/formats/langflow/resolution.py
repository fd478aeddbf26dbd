"""Decides by its code what each node runs as, and checks the edges against that."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from flowpen.code_hash import normalised
from flowpen.errors import BadFlow, Problem, Refusal
from flowpen.flow import TOOLS_PORT
from flowpen.formats.langflow.builtins import BY_TYPE, NATIVE, text_reply
from flowpen.formats.langflow.export import CODE, Field, SavedEdge, SavedNode, take_code
from flowpen.formats.langflow.known_code import KnownCode, recognise
from flowpen.formats.langflow.links import Link
from flowpen.formats.langflow.mapping import Builtin
from flowpen.formats.langflow.tool_schema import TOOLKIT_METHOD
from flowpen.formats.library import Sdk
from flowpen.formats.source import NodeInfo

if TYPE_CHECKING:
    from flowpen.formats.langflow.custom_code import CustomCode

_ITEM = "item"
_DECLARED_METHOD = re.compile(r"""method["']?\s*+[=:]\s*+["'](\w++)""")


class Resolved(Struct):
    saved: SavedNode
    info: NodeInfo
    builtin: Builtin | None = None
    known: KnownCode | None = None
    code: str | None = None
    """Only custom code is kept."""
    packages: tuple[str, ...] = ()
    problems: list[Problem] = []
    sdk: Sdk = "langflow"
    class_name: str = ""
    tool_method: str = ""
    """The method of the output that gives tools, if that is the one which the flow uses."""

    def calls(self) -> str:
        """The saved outputs' methods that the code does not name in declaring an output."""
        if self.code is None or self.sdk == "flowpen":
            return ""
        methods = {output.method for output in self.saved.outputs.values() if output.method}
        return ", ".join(
            sorted(methods - {TOOLKIT_METHOD} - set(_DECLARED_METHOD.findall(self.code)))
        )

    def command(self, tweaked: Mapping[str, Field]) -> str | None:
        reads = self.builtin and self.builtin.command
        return reads({**self.saved.fields, **tweaked}) if reads else None

    @property
    def role(self) -> str | None:
        return self.builtin.role if self.builtin else None

    @property
    def branches(self) -> bool:
        sign = "routes" if self.sdk == "flowpen" else ".stop("
        return self.role == "router" or (sign in (self.code or "") and not self.tool_method)

    def gives_tools(self, method: str | None) -> bool:
        return self.builtin.gives_tools(method) if self.builtin else method == TOOLKIT_METHOD

    def port(self, output: str) -> str | None:
        """Our name for a saved output, if we can give it."""
        method = self.saved.outputs[output].method
        if self.tool_method or self.gives_tools(method):
            return TOOLS_PORT if method == self.tool_method else None
        if self.builtin and not self.builtin.is_made(method):
            return self.builtin.outputs.get(method or "")
        return output


class _CodeReader:
    """Parses each source of a file once, and no more of them than a file may hold."""

    def __init__(self) -> None:
        self._read: dict[str, CustomCode] = {}
        self._length = 0

    def read(self, code: str, node_id: str) -> "CustomCode":
        from flowpen.formats.langflow.custom_code import read_custom_code
        from flowpen.imports import check_total_code

        if code not in self._read:
            self._length += len(code)
            check_total_code(self._length, node_id)
            self._read[code] = read_custom_code(code, node_id)
        return self._read[code]


def resolve_all(saved: dict[str, SavedNode], edges: Iterable[SavedEdge]) -> dict[str, Resolved]:
    reader, used = _CodeReader(), defaultdict(set)
    for edge in edges:
        used[edge.source].add(edge.output)
    nodes = {node_id: _resolve(node, reader, used[node_id]) for node_id, node in saved.items()}
    if not any(node.role == "chat output" for node in nodes.values()):
        for node in nodes.values():
            if node.role == "text output":
                node.builtin = text_reply
    return nodes


def _resolve(saved: SavedNode, reader: _CodeReader, used: Collection[str | None]) -> Resolved:
    custom = None
    try:
        code = take_code(saved)
        known = recognise(code) if code else None
        custom = normalised(code) if code and not known else None
        node = (
            _built_in(saved, known)
            if custom is None
            else _custom(saved, reader.read(custom, saved.id))
        )
    except Refusal as error:
        info = NodeInfo(saved.id, saved.type, "unsupported")
        node = Resolved(saved, info, problems=error.problems)
    node.code = custom
    if not node.problems:
        node.problems = [*_output_problems(node), *_choose_tools(node, used)]
    return node


def _built_in(saved: SavedNode, known: KnownCode | None) -> Resolved:
    builtin = NATIVE.get(known.class_name) if known else BY_TYPE.get(saved.type)
    if builtin:
        starts_program = builtin.command and builtin.command(saved.fields)
        info = NodeInfo(saved.id, saved.type, "custom" if starts_program else "native")
        return Resolved(saved, info, builtin, known)
    if not known:
        message = f"unknown component '{saved.type}', and the node has no code"
        raise BadFlow(message, code="unknown_component", node=saved.id)
    return _needs_lfx(saved, f"Langflow's {known.class_name} has no native version yet")


def _custom(saved: SavedNode, custom: "CustomCode") -> Resolved:
    if custom.runs_as == "lfx":
        return _needs_lfx(saved, f"its code needs lfx, which cannot be used yet: {custom.reason}")
    info = NodeInfo(saved.id, saved.type, "custom")
    class_name = custom.choose_class(saved.class_name, saved.type)
    return Resolved(saved, info, packages=custom.packages, sdk=custom.sdk, class_name=class_name)


def _needs_lfx(saved: SavedNode, reason: str) -> Resolved:
    problem = Problem("unsupported_component", reason, saved.id)
    return Resolved(saved, NodeInfo(saved.id, saved.type, "lfx"), problems=[problem])


def _output_problems(node: Resolved) -> Iterator[Problem]:
    saved = node.saved
    if builtin := node.builtin:
        for name, output in saved.outputs.items():
            if not builtin.has_method(output.method or "", node.known):
                message = (
                    f"the output '{name}' calls '{output.method}', which is not one of its own"
                )
                yield Problem("invalid_field", message, saved.id)


def _choose_tools(node: Resolved, used: Collection[str | None]) -> Iterator[Problem]:
    outputs = node.saved.outputs
    connected = [output.method for name, output in outputs.items() if name in used]
    methods = set(connected or [output.method for output in outputs.values()])
    giving = [method for method in methods if method and node.gives_tools(method)]
    if giving and node.builtin and not node.builtin.may_be_tool:
        yield Problem("unsupported_setting", "it cannot be a tool", node.saved.id)
    elif giving and len(methods) == 1:
        node.tool_method = giving[0]
    elif giving and connected:
        message = "it gives tools, and has another output in use; use a second node for that"
        yield Problem("unsupported_setting", message, node.saved.id)


def link_of(edge: SavedEdge, nodes: dict[str, Resolved]) -> Link | None:
    """None if one of its nodes is refused anyway. Raises `BadFlow` for an edge at fault."""
    source, target = nodes[edge.source], nodes[edge.target]
    if edge.field == CODE:
        raise BadFlow("an edge cannot supply its code", code="invalid_field", node=edge.target)
    if source.problems or target.problems:
        return None
    port = _port(edge, source)
    if (source.role, port) == ("agent", "answer") and target.role == "chat output":
        port = "text"  # It streams, and has the words that came before tool calls too.
    returns = (
        target.role == "loop"
        and edge.field in target.saved.outputs
        and target.port(edge.field) == _ITEM
    )
    if not returns and edge.field not in target.saved.fields:
        message = f"has no field '{edge.field}', to which '{edge.source}' is connected"
        raise BadFlow(message, code="dangling_edge", node=edge.target)
    enters = source.role == "loop" and port == _ITEM
    return Link(edge.source, port, edge.target, _ITEM if returns else edge.field, enters, returns)


def _port(edge: SavedEdge, source: Resolved) -> str:
    outputs = source.saved.outputs
    name = edge.output or (next(iter(outputs)) if len(outputs) == 1 else "")
    if name not in outputs:
        message = f"has no output '{name}', to which '{edge.target}' is connected"
        raise BadFlow(message, code="dangling_edge", node=edge.source)
    if port := source.port(name):
        return port
    message = f"the output '{name}', which '{edge.target}' uses, is not supported yet"
    raise BadFlow(message, code="unsupported_setting", node=edge.source)
