"""Maps a token's checked claims to a tenant and a role."""

import hashlib
from typing import Any

from flowpen.errors import Forbidden, NotFound
from flowpen_core.core import Core
from flowpen_core.settings import Settings
from flowpen_core.tenant import RANKS, Caller, Role, Tenant

_NAMES = ("email", "preferred_username", "sub")


async def caller_for(core: Core, claims: dict[str, Any]) -> Caller:
    """Its `key_id` stands for the subject, who so keeps their runs from one token to the next."""
    tenant, role = await _tenant(core, claims), _role(core.settings, claims)
    subject = hashlib.sha256(f"{claims['iss']}\n{claims['sub']}".encode(errors="replace"))
    name = next((each for claim in _NAMES for each in _values(claims, claim)), "")
    who = f"oidc-{subject.hexdigest()[:32]}"
    return Caller(who, name[:255], tenant, role, subject=who)


async def _tenant(core: Core, claims: dict[str, Any]) -> Tenant:
    only, claim = core.settings.oidc_tenant, core.settings.oidc_tenant_claim
    names = [only] if only else _values(claims, claim)
    if len(names) != 1:
        raise Forbidden(f"the token's claim '{claim}' must name one tenant", code="no_tenant")
    try:
        tenant = await core.tenants.current(names[0])
    except NotFound as error:
        raise Forbidden(str(error), code="no_tenant") from None
    tenant.require_active()
    return tenant


def _role(settings: Settings, claims: dict[str, Any]) -> Role:
    values, meanings = [*_values(claims, settings.oidc_role_claim), "*"], settings.roles_by_claim
    granted = {meanings[value] for value in values if value in meanings}
    if not (roles := [role for role in RANKS if role in granted]):
        message = f"the token's claim '{settings.oidc_role_claim}' grants no role here"
        raise Forbidden(message, code="no_role")
    return max(roles, key=RANKS.__getitem__)


def _values(claims: dict[str, Any], name: str) -> list[str]:
    """Dots lead into nested claims, unless a claim has them in its own name, as a URL does."""
    found: Any = claims
    for step in [name] if name in claims else name.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    values = found if isinstance(found, list) else [found]
    return [each for each in values if isinstance(each, str) and each and each.isprintable()]
