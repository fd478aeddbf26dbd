from fastapi import APIRouter

from flowpen_api.shapes import Json

router = APIRouter(tags=["health"])


@router.get("/health")
async def health() -> Json:
    return Json({"status": "ok"})
