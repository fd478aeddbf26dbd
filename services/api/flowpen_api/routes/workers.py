"""The workers and their sandboxes, on whichever machines they are."""

from fastapi import APIRouter

from flowpen_api.access import Operator, TheCore
from flowpen_api.shapes import Json
from flowpen_core.store import fleet

router = APIRouter(tags=["workers"])


@router.get("/workers")
async def list_workers(core: TheCore, operator: Operator) -> Json:
    return Json(await fleet.overview(core.db))
