"""The state of one pass through a graph: the flow itself, or one round of a body."""

from collections import ChainMap, deque
from collections.abc import Mapping
from typing import Any

from flowpen import registry
from flowpen.component import Outputs
from flowpen.events import Round
from flowpen.flow import ERROR_PORT, Edge, Node
from flowpen.plan import Plan


class Scope(ChainMap[str, Any]):
    """The flow's state inside a body that has its own copy of some names."""

    def __setitem__(self, name: str, value: Any) -> None:
        own, outer = self.maps
        (own if name in own else outer)[name] = value


class Frame:
    """Knows which nodes are ready, skipped or over. It runs nothing itself."""

    def __init__(
        self,
        plan: Plan,
        given: dict[str, Outputs],
        parent: "Frame | None" = None,
        round: Round = (),
    ) -> None:
        self.plan = plan
        self.parent = parent
        self.round = round
        self.outputs = given
        """By node, for those that are over. A skipped node has none."""
        self.ready = deque(plan.roots)
        self.streams: dict[tuple[str, str], list[str]] = {}
        """By node and output, the pieces of text written so far."""
        self.rounds: dict[str, deque[Frame]] = {}
        """By node, the frames of its body whose replies have yet to be heard."""
        self.closed = False
        self._pending = dict(plan.in_degrees)
        self._skipped: set[str] = set()
        self._routed: set[str] = set()
        self._certain: set[str] | None = None

    def holder(self, node_id: str) -> "Frame":
        """This frame or the enclosing one that the node's outputs are read from."""
        frame = self
        while node_id not in frame.outputs and node_id not in frame.plan.nodes and frame.parent:
            frame = frame.parent
        return frame

    def lookup(self, node_id: str) -> Mapping[str, Any]:
        return self.holder(node_id).outputs.get(node_id, {})

    def is_over(self, node_id: str) -> bool:
        return self.closed or node_id in self.outputs

    def finish(self, node: Node, outputs: Outputs, *, routed: bool = False) -> list[Node]:
        """Record a node's outputs and queue what is now ready. Returns what is now skipped."""
        self.outputs[node.id] = outputs
        if routed:
            self._routed.add(node.id)
        if self._certain is not None and _may_branch(node):
            self._certain = None
        over = [node]
        for source in over:
            for edge in self.plan.leaving[source.id]:
                self._pending[edge.target] -= 1
                if self._pending[edge.target]:
                    continue
                target = self.plan.nodes[edge.target]
                if self._is_reached(target):
                    self.ready.append(target)
                else:
                    self._skipped.add(target.id)
                    self.outputs[target.id] = {}
                    over.append(target)
        return over[1:]

    def add_piece(self, node: Node, output: str, text: str) -> None:
        pieces = self.streams.setdefault((node.id, output), [])
        if not pieces and _may_branch(node):
            self._certain = None
        pieces.append(text)

    def will_run(self, node_id: str) -> bool:
        """Whether the node runs whichever way the open branches go, unless the run fails."""
        if self._certain is None:
            self._certain = set()
            for node in self.plan.order:
                if self._is_reached(node):
                    self._certain.add(node.id)
        return node_id in self._certain

    def _is_reached(self, node: Node) -> bool:
        edges = self.plan.entering[node.id]
        reached = not edges
        for edge in edges:
            if self._is_taken(edge):
                reached = True
            elif edge.veto:
                return False
        return reached

    def _is_taken(self, edge: Edge) -> bool:
        """For a pending edge: whether it is sure to be."""
        outputs = self.outputs.get(edge.source)
        if outputs is None:
            if (edge.source, edge.port) in self.streams:
                return True
            source = self.plan.nodes[edge.source]
            is_open = _may_branch(source) if edge.port else source.on_error == "route"
            return not is_open and edge.source in (self._certain or ())
        if edge.source in self._routed:
            return edge.port == ERROR_PORT
        return edge.source not in self._skipped and (edge.port is None or edge.port in outputs)


def _may_branch(node: Node) -> bool:
    return node.on_error != "fail" or registry.load(node.component).routes
