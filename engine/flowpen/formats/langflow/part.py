"""The nodes and links that one kind of run uses: a chat, or a span that a caller names."""

from collections.abc import Iterator
from functools import cached_property

from flowpen.errors import BadFlow, Problem
from flowpen.formats.langflow.groups import Drawing
from flowpen.formats.langflow.layout import Layout
from flowpen.formats.langflow.links import Link
from flowpen.formats.langflow.resolution import link_of
from flowpen.formats.langflow.resolved import Resolved
from flowpen.formats.langflow.strays import Span, strays


class Part:
    def __init__(self, drawing: Drawing, resolved: dict[str, Resolved], span: Span | None) -> None:
        """With no `span` it has every node."""
        left_out = set() if span is None else strays(resolved, drawing.edges, span)
        self.nodes = {name: node for name, node in resolved.items() if name not in left_out}
        self.problems: list[Problem] = []
        self.cut_off: set[str] = set()
        """The nodes that lost an edge to another problem."""
        self.links = list(self._read_links(drawing, resolved))
        self.used: dict[str, set[str]] = {}
        for link in self.links:
            self.used.setdefault(link.source, set()).add(link.port)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.nodes, self.links)

    def _read_links(self, drawing: Drawing, resolved: dict[str, Resolved]) -> Iterator[Link]:
        for edge in drawing.edges:
            link = None
            if drawing.unreadable.keys().isdisjoint((edge.source, edge.target)):
                try:
                    drawing.check_ends(edge)
                    link = link_of(edge, resolved)
                except BadFlow as error:
                    self.problems += error.problems
            if link and link.target in self.nodes:
                yield link
            else:
                self.cut_off.add(edge.target)
