"""Holds the results of frozen nodes. Losing one only makes its node run, so they stay in memory."""

from collections.abc import Hashable

from cachetools import TTLCache

from flowpen.errors import RunError
from flowpen.host import Frozen
from flowpen_worker.assignment import Assignment

_KEPT_S = 3600
_ROOM_BYTES = 64 * 2**20
_ENTRY_BYTES = 1024

_results: TTLCache[Hashable, bytes] = TTLCache(
    _ROOM_BYTES, _KEPT_S, getsizeof=lambda result: len(result) + _ENTRY_BYTES
)


def serve(run: Assignment, version: int, request: Frozen) -> str:
    """The sandbox chooses the key, and so is given only what the same caller's runs have left."""
    flows = run.prepared.flow, *(each.flow for each in run.prepared.callees.values())
    if not any(node.frozen for flow in flows for node in flow.graph.walk()):
        raise RunError("the flow has no frozen node", code="protocol_error")
    caller = run.tenant.id, run.owner, frozenset(run.passed_headers.items())
    place = caller, run.flow_id, version, run.conversation.digest(), request.key
    if request.result:
        _results[place] = request.result.encode()
        return ""
    return _results.get(place, b"").decode()
