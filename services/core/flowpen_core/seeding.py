"""Brings a folder's flows into a tenant, each file once."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from flowpen.errors import NotFound, Refusal
from flowpen_core.core import Core
from flowpen_core.flow_archives import SUFFIXES
from flowpen_core.store import server_state
from flowpen_core.store.flow_files import Draft
from flowpen_core.store.flows import FlowRecord
from flowpen_core.store.keys import OPERATOR
from flowpen_core.tenant import Caller, Tenant

_STATE = "seeded_files"


async def seed(
    core: Core, tenant: Tenant, folder: Path
) -> AsyncIterator[tuple[Path, FlowRecord | Refusal | OSError]]:
    """Yields each file that is new or changed, with its flow or why it has none.

    A changed file becomes a new version. A flow that was deleted does not come back.
    """
    caller = Caller(OPERATOR.key_id, OPERATOR.name, tenant, "admin")
    seen = await core.db.read(lambda connection: server_state.get(connection, _STATE)) or {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if path.suffix.lower() not in SUFFIXES or is_hidden or not path.is_file():
            continue
        digest, flow_id = seen.get(str(name), (None, None))
        try:
            content = path.read_bytes()
            if digest == (new_digest := hashlib.sha256(content).hexdigest()):
                continue
            flow = await _store(
                core,
                caller,
                await core.flows.draft(caller, content, default_name=path.stem),
                flow_id,
            )
        except (Refusal, OSError) as error:
            yield path, error
        else:
            seen[str(name)] = (new_digest, flow.id)
            await core.db.write(lambda connection: server_state.put(connection, _STATE, seen))
            yield path, flow


async def _store(core: Core, caller: Caller, draft: Draft, flow_id: str | None) -> FlowRecord:
    if flow_id:
        with suppress(NotFound):
            return await core.flows.update(caller, await core.flows.get(caller, flow_id), {}, draft)
    (flow,) = await core.flows.create(caller, [draft.labelled(folder_id=caller.tenant.id)])
    return flow
