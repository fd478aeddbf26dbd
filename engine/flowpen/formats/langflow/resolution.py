"""Decides by its code what each node runs as, and checks the edges against that."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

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
from flowpen.on_lfx import builtins as long_tail

if TYPE_CHECKING:
    from flowpen.formats.langflow.custom_code import CustomCode

_ITEM = "item"
_PASS_TO_NATIVE = (
    *("Message", "Text", "str", "Data", "JSON", "DataFrame", "Table"),
    *("Tool", "BaseTool", "StructuredTool", "LanguageModel"),
)
_MODELS = frozenset({"BaseChatModel", "BaseLLM", "BaseLanguageModel", "LanguageModel"})
_OBJECTS = frozenset(
    {
        *("BaseChatMemory", "BaseChatMessageHistory", "BaseRetriever", "Embeddings", "Memory"),
        *("Retriever", "TextSplitter", "VectorStore"),
    }
)
"""What custom code can give, and only lfx's built-ins can take."""
_ATTACHMENTS = re.compile(r"""[."']files\b""")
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
    def on_lfx(self) -> bool:
        return self.info.runs_as == "lfx"

    @property
    def takes_models(self) -> bool:
        """Such nodes are lowered after those whose settings they take over."""
        return self.role == "agent" or not self.builtin

    @property
    def on_our_sdk(self) -> bool:
        return not (self.builtin or self.on_lfx or self.problems) and self.sdk == "langflow"

    @property
    def reads_attachments(self) -> bool:
        return self.on_our_sdk and bool(_ATTACHMENTS.search(self.code or ""))

    def types_of(self, output: str) -> list[str]:
        types = self.saved.outputs[output].types if output in self.saved.outputs else None
        return list(map(str, types)) if isinstance(types, list) else []

    def gives_model(self, output: str) -> bool:
        return self.on_lfx or (self.on_our_sdk and not _MODELS.isdisjoint(self.types_of(output)))

    @property
    def code_fields(self) -> Collection[str]:
        if self.builtin:
            return self.builtin.code_fields
        return long_tail.CODE_FIELDS if self.class_name in long_tail.RUN_CODE else ()

    @property
    def branches(self) -> bool:
        sign = "routes" if self.sdk == "flowpen" else ".stop("
        source = self.known.source if self.known and self.on_lfx else self.code or ""
        return self.role == "router" or (sign in source and not self.tool_method)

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


def resolve_all(saved: dict[str, SavedNode], edges: Sequence[SavedEdge]) -> dict[str, Resolved]:
    reader, used = _CodeReader(), defaultdict(set)
    for edge in edges:
        used[edge.source].add(edge.output)
    nodes = {node_id: _resolve(node, reader, used[node_id]) for node_id, node in saved.items()}
    if not all(node.builtin for node in nodes.values()):
        _follow_onto_lfx(nodes, edges, used)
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
        custom = normalised(code) if code and (not known or _is_discontinued(known)) else None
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
    if long_tail.needs_server(known.class_name):
        message = (
            f"Langflow's {known.class_name} needs Langflow's server, and has no native version"
        )
        raise BadFlow(message, code="unsupported_component", node=saved.id)
    return _installed_copy(saved, known)


def _installed_copy(saved: SavedNode, known: KnownCode) -> Resolved:
    info, name = NodeInfo(saved.id, saved.type, "lfx"), long_tail.todays_name(known.class_name)
    return Resolved(saved, info, known=known, class_name=name)


def _has_copy(known: KnownCode) -> bool:
    return long_tail.bundle_of(long_tail.todays_name(known.class_name)) is not None


def _is_discontinued(known: KnownCode) -> bool:
    """Only the file still has such a built-in's code, so that runs as any custom code would."""
    name = known.class_name
    return name not in NATIVE and not long_tail.needs_server(name) and not _has_copy(known)


def _custom(saved: SavedNode, custom: "CustomCode") -> Resolved:
    info = NodeInfo(saved.id, saved.type, custom.runs_as)
    wishes = (saved.class_name, saved.type)
    class_name = custom.choose_class(*wishes) if custom.classes else saved.class_name
    return Resolved(saved, info, packages=custom.packages, sdk=custom.sdk, class_name=class_name)


def _follow_onto_lfx(
    nodes: dict[str, Resolved], edges: Sequence[SavedEdge], used: Mapping[str, Collection[Any]]
) -> None:
    """A native node runs there too if an edge carries an object that it cannot give or take."""
    around = defaultdict(list)
    for edge in edges:
        if edge.source in nodes and edge.target in nodes:
            around[edge.source].append((edge, edge.target))
            around[edge.target].append((edge, edge.source))
    waiting = [node_id for node_id, node in nodes.items() if node.on_lfx or node.on_our_sdk]
    for node_id in waiting:
        for edge, other_id in around[node_id]:
            other = nodes[other_id]
            known = other.known if other.builtin and other.builtin.may_be_tool else None
            is_free = known and _has_copy(known) and not long_tail.needs_server(known.class_name)
            if known and is_free and _is_foreign(edge, nodes[edge.source]):
                nodes[other_id] = moved = _installed_copy(other.saved, known)
                moved.problems = list(_choose_tools(moved, used[other_id]))
                waiting.append(other_id)


def _is_foreign(edge: SavedEdge, source: Resolved) -> bool:
    if not (output := source.saved.outputs.get(edge.output or "")):
        return False
    types = source.types_of(output.name)
    if source.on_lfx:
        return bool(types) and not any(kind in _PASS_TO_NATIVE for kind in types)
    if source.on_our_sdk:
        return not _OBJECTS.isdisjoint(types)
    return source.port(output.name) is None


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
    field = _ITEM if returns else edge.field
    return Link(edge.source, port, edge.target, field, enters, returns, source.gives_model(port))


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
