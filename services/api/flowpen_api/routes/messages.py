"""A flow's chat history. A runner reaches only its own."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from flowpen.host import HistoryRequest
from flowpen_api.access import Runner, TheCore
from flowpen_api.shapes import Json
from flowpen_core.removal import delete_conversations
from flowpen_core.store.messages import newest_messages

router = APIRouter(prefix="/flows/{flow_id}/messages", tags=["flows"])


@router.get("")
async def read_messages(
    core: TheCore,
    caller: Runner,
    flow_id: str,
    session_id: str,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Json:
    flow, request = await core.flows.get(caller, flow_id), HistoryRequest(session_id, limit)
    found = await core.db.read(lambda db: newest_messages(db, flow.id, caller.owner, request))
    return Json([message.as_record() for message in found])


@router.delete("", status_code=204)
async def delete_messages(
    core: TheCore, caller: Runner, flow_id: str, session_id: str | None = None
) -> Response:
    flow = await core.flows.get(caller, flow_id)
    filters = {} if session_id is None else {"session_id": session_id}
    filters |= {"owner": caller.owner} if caller.owner else {}
    await delete_conversations(core, caller, flow.id, filters)
    return Response(status_code=204)
