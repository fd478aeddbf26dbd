from fastapi import APIRouter, Request, Response

from flowpen.errors import Unavailable
from flowpen_api.access import Operator, TheCore
from flowpen_api.shapes import Json

router = APIRouter(tags=["health"])


@router.get("/health")
async def health() -> Json:
    """The process is alive. It asks nothing of the database, so an outage restarts nothing."""
    return Json({"status": "ok"})


@router.get("/health/ready")
async def readiness(core: TheCore) -> Json:
    await core.check()
    if not core.catalog.ready.is_set() and not await core.catalog.last_scan():
        raise Unavailable("the catalog is not ready")
    return Json({"status": "ok"})


@router.get("/health_check")
async def langflows_readiness(core: TheCore) -> Json:
    await readiness(core)
    return Json({"status": "ok", "chat": "ok", "db": "ok"})


@router.get("/metrics")
async def read_metrics(core: TheCore, operator: Operator, request: Request) -> Response:
    """For Prometheus. FLOWPEN_METRICS_KEY opens it too."""
    from flowpen_core.monitoring import metrics

    text = await metrics.scrape(core.db, request.app.state.sandboxes)
    return Response(text, media_type=metrics.MEDIA_TYPE)
