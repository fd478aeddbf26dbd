"""An export that has been read. Its nodes are hashed and laid out once, and lowered many times."""

from collections.abc import Iterator
from typing import Any

from flowpen.errors import BadFlow, BadTweak, Problem
from flowpen.flow import Flow
from flowpen.formats.langflow.export import read_canvas
from flowpen.formats.langflow.groups import Drawing
from flowpen.formats.langflow.layout import Layout
from flowpen.formats.langflow.links import Link
from flowpen.formats.langflow.lowering import Lowering
from flowpen.formats.langflow.resolution import Resolved, link_of, resolve_all
from flowpen.formats.langflow.settings import MISSING_EDGE
from flowpen.formats.langflow.strays import strays
from flowpen.formats.langflow.tweaks import locked_fields, passwords_in, tweaked_fields
from flowpen.formats.source import NodeInfo, Source, Tweaks


class LangflowSource(Source):
    format = "langflow"

    def __init__(self, document: dict[str, Any]) -> None:
        self.name = _text(document, "name")
        self.description = _text(document, "description")
        self.endpoint_name = _text(document, "endpoint_name") or None
        canvas = read_canvas(document if "nodes" in document else document.get("data"))
        self._drawing = drawing = Drawing(canvas)
        resolved = resolve_all(drawing.nodes, drawing.edges)
        self._strays = strays(resolved, drawing.edges)
        self._resolved = {name: resolved[name] for name in resolved if name not in self._strays}
        self.code = {name: node.code for name, node in resolved.items() if node.code is not None}
        self.calls = {name: calls for name, node in resolved.items() if (calls := node.calls())}
        self.as_written = self.code.keys() - self.calls.keys()
        self.code |= {name: code for name, node in resolved.items() if (code := node.command({}))}
        self.nodes = [node.info for node in resolved.values()]
        self.nodes += [NodeInfo(*node, "unsupported") for node in drawing.unreadable.items()]
        self._problems = drawing.problems + [
            problem for node in resolved.values() for problem in node.problems
        ]
        self._cut_off: set[str] = set()
        """The nodes that lost an edge to another problem."""
        self._links = list(self._read_links(resolved))
        self._used: dict[str, set[str]] = {}
        for link in self._links:
            self._used.setdefault(link.source, set()).add(link.port)
        self._executed = {
            (name, field)
            for name, node in resolved.items()
            for field in (node.builtin.code_fields if node.builtin else ())
        }
        self._layout: Layout | None = None

    def lower(self, tweaks: Tweaks | None = None) -> Flow:
        try:
            return super().lower(tweaks)
        except BadFlow as error:
            if tweaks:
                # If the flow is sound without them, the tweaks are at fault.
                super().lower()
                BadTweak.raise_for(
                    Problem(BadTweak.default_code, problem.message, problem.node)
                    for problem in error.problems
                )
            raise

    def _lower(self, tweaks: Tweaks) -> Flow:
        tweaked = tweaked_fields(self._drawing, tweaks, self._executed) if tweaks else {}
        for name, fields in tweaked.items():
            node = self._resolved.get(name)
            if node and node.command(fields) not in (None, self.code.get(name)):
                raise BadTweak("a tweak cannot change the command of an MCP server", node=name)
        try:
            self._layout = self._layout or Layout(self._resolved, self._links)
        except BadFlow as error:
            BadFlow.raise_for(self._problems + error.problems)
            raise
        lowering = Lowering(self._resolved, self._layout, self._used, tweaked)
        problems = self._problems + [
            problem
            for problem in lowering.problems
            if not (problem.code == MISSING_EDGE and problem.node in self._cut_off)
        ]
        BadFlow.raise_for(dict.fromkeys(problems))
        return lowering.flow()

    def _locked(self, tweaks: Tweaks) -> Iterator[tuple[str, str]]:
        return locked_fields(self._drawing, tweaks)

    def _passwords(self, tweaks: Tweaks) -> Iterator[Any]:
        return passwords_in(self._drawing, tweaks)

    def _read_links(self, resolved: dict[str, Resolved]) -> Iterator[Link]:
        for edge in self._drawing.edges:
            link = None
            if self._drawing.unreadable.keys().isdisjoint((edge.source, edge.target)):
                try:
                    self._drawing.check_ends(edge)
                    link = link_of(edge, resolved)
                except BadFlow as error:
                    self._problems += error.problems
            if link and link.target not in self._strays:
                yield link
            else:
                self._cut_off.add(edge.target)


def _text(document: dict[str, Any], key: str) -> str:
    value = document.get(key)
    return value if isinstance(value, str) else ""
