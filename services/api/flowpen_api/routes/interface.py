"""What a chat window or a form needs to know of a flow. It shows a runner nothing of its inside."""

from typing import TYPE_CHECKING, cast

from fastapi import APIRouter
from msgspec import structs

from flowpen.inputs import inputs_of_kind
from flowpen_api.access import Runner, TheCore
from flowpen_api.foreign import FILES, served
from flowpen_api.shapes import Json

if TYPE_CHECKING:
    from flowpen.formats.dify.source import DifySource

router = APIRouter(tags=["flows"])


@router.get("/flows/{flow_id}/interface")
async def read_interface(core: TheCore, caller: Runner, flow_id: str) -> Json:
    shown = await served(core, caller, await core.flows.get(caller, flow_id))
    record, flow, suggestions = shown.record, shown.flow, []
    if record.format == "dify":
        suggestions = cast("DifySource", shown.source).app.parameters["suggested_questions"]
    attachments = [*flow.attachments, *(spec for spec in flow.inputs if spec.name == FILES)]
    return Json(
        {
            "name": record.name,
            "description": record.description,
            "is_chat": bool(inputs_of_kind(flow, ["chat"])),
            "opener": shown.opener,
            "suggestions": suggestions or [],
            "inputs": [structs.asdict(spec) for spec in shown.form()],
            "attachments": [structs.asdict(spec) for spec in attachments],
        }
    )
