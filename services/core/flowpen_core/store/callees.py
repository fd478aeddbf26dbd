"""Finds the stored flows that a flow runs, at any depth, and adds what they need to its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from cachetools import LRUCache
from msgspec import structs
from sqlalchemy import Connection, select

from flowpen.errors import BadFlow, NotFound
from flowpen.host import Callee, callee_key
from flowpen.limits import MAX_CALLED_FLOWS
from flowpen.needs import Need
from flowpen_core.db.database import Database
from flowpen_core.db.tables import flows
from flowpen_core.ids import FlowId
from flowpen_core.policy import CodeUse
from flowpen_core.prepared import Called, PreparedFlow
from flowpen_core.store.changes import as_struct
from flowpen_core.store.flow_files import FlowFile, FlowFiles
from flowpen_core.store.flows import FlowRecord, find_flow
from flowpen_core.tenant import Tenant

# In the measure of `FlowFile.weight`.
_CACHE_BYTES = 16 * 1024 * 1024
_LEAST_WEIGHT = 64 * 1024


@dataclass
class _Closure:
    caller: PreparedFlow
    """Held so that no other object takes its id while that is a key."""
    called: dict[str, Called] = field(default_factory=dict)
    code: dict[CodeUse, str] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)
    weight: int = _LEAST_WEIGHT

    def add(self, name: str, file: FlowFile) -> list[Need]:
        """Gives its needs. Its nodes are named as "flow/node"."""
        its = file.prepared
        for use, text in its.code.items():
            self.code[structs.replace(use, node=f"{name}/{use.node}")] = text
        needs = [structs.replace(need, node=f"{name}/{need.node or ''}") for need in its.needs]
        self.needs += needs
        self.weight += file.weight
        return needs


class Callees:
    def __init__(self, db: Database, files: FlowFiles) -> None:
        self._db = db
        self._files = files
        self._linked: LRUCache[tuple[object, ...], tuple[PreparedFlow, _Closure]] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda entry: min(entry[1].weight, _CACHE_BYTES // 4)
        )

    async def find(self, tenant: Tenant, name: str) -> FlowRecord | None:
        """By id, endpoint name or name, after the tenant's bindings."""
        name = tenant.own_name("flow", name)

        def read(connection: Connection) -> FlowRecord | None:
            if record := find_flow(connection, tenant.id, name):
                return record
            row = connection.execute(
                select(flows).filter_by(tenant_id=tenant.id, name=name)
            ).first()
            return as_struct(row, FlowRecord) if row else None

        return await self._db.read(read)

    async def admit(
        self, tenant: Tenant, flow: PreparedFlow, only_flow: FlowId | None, *, keep: bool = True
    ) -> PreparedFlow:
        """The linked flow, if it may run now for a key with that limit."""
        linked = await self.link(tenant, flow, keep=keep)
        linked.confine(only_flow)
        linked.admit(tenant)
        return linked

    async def link(self, tenant: Tenant, flow: PreparedFlow, *, keep: bool = True) -> PreparedFlow:
        """What cannot be called is noted, for `admit` to refuse."""
        if not (waiting := list(_calls_in(flow.needs, tenant))):
            return flow
        key = (tenant.id, tenant.revision, tenant.library.revision, id(flow))
        if found := self._linked.get(key):
            return found[0]
        closure = _Closure(flow)
        for need, named in waiting:
            if need is not named:
                closure.needs.append(need)
            name = callee_key(need.name, need.version)
            if name not in closure.called and (record := await self.find(tenant, need.name)):
                closure.called[name], needs = await self._load(tenant, record, need, closure)
                waiting += _calls_in(needs, tenant)
            if (called := closure.called.get(name)) and (
                named.kind,
                named.name,
            ) not in tenant.bindings:
                called.named_by = called.named_by or named
        linked = replace(
            flow,
            code={**flow.code, **closure.code},
            also_needs=(*flow.also_needs, *closure.needs),
            called=closure.called,
        )
        if keep:
            self._linked[key] = linked, closure
        return linked

    async def _load(
        self, tenant: Tenant, record: FlowRecord, need: Need, into: _Closure
    ) -> tuple[Called, list[Need]]:
        if len(into.called) >= MAX_CALLED_FLOWS:
            message = f"a run can reach at most {MAX_CALLED_FLOWS} other flows"
            raise BadFlow(message, node=need.node)
        try:
            file = await self._files.get(tenant, record.id, need.version or record.version)
        except (NotFound, BadFlow) as error:
            return Called(fault=f"cannot run '{record.name}': {error}"), []
        if file.prepared.flow.graph.can_pause():
            fault = f"cannot run '{record.name}', which can pause for a person, inside another flow"
            return Called(fault=fault), []
        callee = Callee(file.prepared.flow, record.id, record.name, record.description)
        return Called(callee, file.prepared.libraries), into.add(record.name, file)


def _calls_in(needs: Iterable[Need], tenant: Tenant) -> Iterator[tuple[Need, Need]]:
    """Each flow that is needed, with the node's own need: the same, or that of a provider."""
    for need in needs:
        if need.kind == "flow":
            yield need, need
        elif need.kind == "tool" and (provider := tenant.tool_provider(need.name, need.service)):
            for each in provider.behaviour.flows():
                yield structs.replace(each, node=need.node), need
