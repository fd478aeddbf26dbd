"""Signing in and out. The session's token is used like any key."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import Field

from flowpen.errors import Forbidden
from flowpen_api.access import Anyone, Runner, TheCore
from flowpen_api.shapes import Body, Json
from flowpen_core.tenant import Caller

# Two of these routes are open to all, so they read very little.
router = APIRouter(tags=["sessions"], max_body_size=16_384)

Password = Annotated[str, Field(max_length=1_000)]


class Acceptance(Body):
    invitation: str
    password: Password


class PasswordChange(Body):
    old_password: Password
    new_password: Password


async def _refuse_other_sites(request: Request) -> None:
    """A page elsewhere could use up its visitors' tries, even at a server on their own machine."""
    origin, headers = request.headers.get("origin"), request.headers
    is_ours = headers.get("sec-fetch-site") == "same-origin"
    if origin and not is_ours and origin.partition("://")[2] != headers.get("host"):
        raise Forbidden("a page on another site cannot sign in here", code="foreign_origin")


@router.post("/login", dependencies=[Depends(_refuse_other_sites)])
async def sign_in(
    core: TheCore,
    request: Request,
    username: Annotated[str, Form(description="The email address.")],
    password: Annotated[Password, Form()],
    tenant: Annotated[str | None, Form(description="For a person in several tenants.")] = None,
) -> Json:
    return Json(await core.sign_in.with_password(username, password, tenant, _address(request)))


@router.post("/invitations/accept", dependencies=[Depends(_refuse_other_sites)])
async def accept_invitation(core: TheCore, body: Acceptance) -> Json:
    return Json(await core.sign_in.accept_invitation(body.invitation, body.password))


@router.post("/password")
async def change_password(
    core: TheCore, caller: Runner, request: Request, body: PasswordChange
) -> Json:
    passwords = body.old_password, body.new_password
    return Json(await core.sign_in.change_password(caller, *passwords, _address(request)))


@router.post("/logout", status_code=204)
async def sign_out(core: TheCore, caller: Runner) -> Response:
    if not caller.is_session:
        raise Forbidden("this is a key, not a session; an admin can revoke it")
    await core.keys.revoke(caller, caller.tenant.id, caller.key_id)
    return Response(status_code=204)


@router.get("/whoami")
async def who_am_i(actor: Anyone) -> Json:
    if not isinstance(actor, Caller):
        return Json({"name": actor.name, "role": "operator", "tenant": None})
    tenant = {"id": actor.tenant.id, "name": actor.tenant.name}
    return Json({"name": actor.name, "role": actor.role, "tenant": tenant})


def _address(request: Request) -> str:
    return request.client.host[:255] if request.client else ""
