"""Signing in and out. A session's token is used like any key, and a browser has it in a cookie."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import Field

from flowpen.errors import Forbidden, Unauthenticated
from flowpen_api import cookies
from flowpen_api.access import Anyone, Runner, TheCore
from flowpen_api.shapes import Body, Json
from flowpen_core.core import Core
from flowpen_core.tenant import Actor, Caller

# Most of these routes are open to all, so they read very little.
router = APIRouter(tags=["sessions"], max_body_size=16_384)

Password = Annotated[str, Field(max_length=1_000)]


class Acceptance(Body):
    invitation: str
    password: Password


class WithPassword(Body):
    email: str
    password: Password
    tenant: str | None = None


class WithKey(Body):
    key: str


class WithLink(Body):
    link: Annotated[str, Field(description="The secret in the link that `flowpen serve` prints.")]


class PasswordChange(Body):
    old_password: Password
    new_password: Password


async def _refuse_other_sites(request: Request) -> None:
    """A page elsewhere could use up its visitors' tries, even at a server on their own machine."""
    if cookies.is_from_elsewhere(request.headers):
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
    session = await core.sign_in.change_password(caller, *passwords, _address(request))
    if not cookies.ticket_in(request.headers):
        return Json(session)
    return await _signed_in(core, request, session.access_token)


@router.post("/logout", status_code=204)
async def sign_out(core: TheCore, caller: Runner) -> Response:
    if not caller.is_session:
        raise Forbidden("this is a key, not a session; an admin can revoke it")
    await core.keys.revoke(caller, caller.tenant.id, caller.key_id)
    return Response(status_code=204)


@router.get("/whoami")
async def who_am_i(actor: Anyone) -> Json:
    return Json(_shown(actor))


@router.post("/session", dependencies=[Depends(_refuse_other_sites)])
async def sign_browser_in(
    core: TheCore, request: Request, body: WithPassword | Acceptance | WithKey | WithLink
) -> Json:
    match body:
        case WithPassword():
            given = body.email, body.password, body.tenant, _address(request)
            token = (await core.sign_in.with_password(*given)).access_token
        case Acceptance():
            session = await core.sign_in.accept_invitation(body.invitation, body.password)
            token = session.access_token
        case WithKey():
            token = body.key.strip()
        case WithLink():
            token = await core.browsers.follow_link(body.link)
    return await _signed_in(core, request, token)


@router.get("/session", dependencies=[Depends(_refuse_other_sites)])
async def read_browsers_session(core: TheCore, request: Request) -> Json:
    """Who the browser is signed in as, or null."""
    actor = await _holder_of_cookie(core, request)
    return Json(actor and _shown_to_browser(actor), headers={"Cache-Control": "no-store"})


@router.delete("/session", status_code=204, dependencies=[Depends(_refuse_other_sites)])
async def sign_browser_out(core: TheCore, request: Request) -> Response:
    caller = await _holder_of_cookie(core, request)
    if isinstance(caller, Caller) and caller.is_session:
        await core.keys.revoke(caller, caller.tenant.id, caller.key_id)
    elif caller:
        await core.browsers.end_tickets_like(cookies.ticket_in(request.headers))
    cookies.forget_session(response := Response(status_code=204))
    return response


async def _signed_in(core: Core, request: Request, token: str) -> Json:
    response = Json(_shown_to_browser(await core.keys.authenticate(token)))
    await cookies.keep_session(response, request, token)
    return response


async def _holder_of_cookie(core: Core, request: Request) -> Actor | None:
    with suppress(Unauthenticated, Forbidden):
        token = await core.browsers.token_in(cookies.ticket_in(request.headers))
        return await core.keys.authenticate(token)
    return None


def _shown(actor: Actor) -> dict[str, Any]:
    if not isinstance(actor, Caller):
        return {"name": actor.name, "role": "operator", "tenant": None}
    tenant = {"id": actor.tenant.id, "name": actor.tenant.name}
    return {"name": actor.name, "role": actor.role, "tenant": tenant}


def _shown_to_browser(actor: Actor) -> dict[str, Any]:
    is_person = (
        isinstance(actor, Caller) and actor.is_session and actor.user_id and not actor.subject
    )
    return {**_shown(actor), "is_person": bool(is_person)}


def _address(request: Request) -> str:
    return request.client.host[:255] if request.client else ""
