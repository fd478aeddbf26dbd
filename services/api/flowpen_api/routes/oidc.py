"""Tells a client where to get a token, as in RFC 9728."""

from fastapi import APIRouter

from flowpen.errors import NotFound
from flowpen_api import oidc
from flowpen_api.access import TheCore
from flowpen_api.shapes import Json

router = APIRouter(tags=["sessions"])


@router.get(oidc.METADATA_PATH + "{path:path}")
async def describe_resource(core: TheCore, path: str) -> Json:
    settings = core.settings
    if not settings.oidc_issuer:
        raise NotFound("this server has no OIDC issuer; send a key as the bearer token")
    if path and not path.startswith("/"):
        raise NotFound("there is no such resource")
    scopes = {"scopes_supported": settings.oidc_scopes.split()} if settings.oidc_scopes else {}
    return Json(
        {
            "resource": oidc.resource(settings, path),
            "resource_name": "Flowpen",
            "authorization_servers": [settings.oidc_issuer],
            "bearer_methods_supported": ["header"],
            **scopes,
        }
    )
