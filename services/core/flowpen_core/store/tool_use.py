"""What all workers must agree on while tools are called: rate limits, and OAuth tokens."""

from datetime import timedelta

import msgspec
from sqlalchemy import Connection, delete, insert, select, update

from flowpen.errors import RunError
from flowpen_core.credentials import OAuth
from flowpen_core.db.database import Database, take_turns
from flowpen_core.db.tables import tenants, tool_calls, tool_credentials
from flowpen_core.ids import TenantId, now
from flowpen_core.tool_providers import RateLimit
from flowpen_core.vault import Vault

# A sandbox names the tool, so it could otherwise add rows without end.
_MAX_COUNTED_TOOLS = 5_000


class ToolUse:
    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault

    async def count_call(self, provider_id: str, tool: str, limit: RateLimit) -> float:
        """0 if the call may go ahead, or else the seconds to wait. A period starts with a call."""

        def write(connection: Connection) -> float:
            take_turns(connection, f"calls of {provider_id}")
            own, moment = tool_calls.c.tool_provider_id == provider_id, now()
            connection.execute(delete(tool_calls).where(own, tool_calls.c.until <= moment))
            periods = {row.tool: row for row in connection.execute(select(tool_calls).where(own))}
            if period := periods.get(tool):
                if period.calls >= limit.calls:
                    return float((period.until - moment).total_seconds())
                this = update(tool_calls).where(own, tool_calls.c.tool == tool)
                connection.execute(this.values(calls=period.calls + 1))
            elif len(periods) >= _MAX_COUNTED_TOOLS:
                return limit.per_s
            else:
                until = moment + timedelta(seconds=limit.per_s)
                row = {"tool_provider_id": provider_id, "tool": tool, "calls": 1, "until": until}
                connection.execute(insert(tool_calls), row)
            return 0

        return await self._db.write(write)

    async def claim_renewal(
        self, tenant_id: TenantId, credential_id: str, old_token: str, lease_s: float
    ) -> tuple[OAuth, bool]:
        """The secret as it is now, and whether the caller is the one to replace that token."""

        def write(connection: Connection) -> tuple[OAuth, bool] | None:
            this = select(tool_credentials).filter_by(id=credential_id)
            if not (row := connection.execute(this.with_for_update()).first()):
                return None
            secret = msgspec.json.decode(self._vault.open(tenant_id, row.sealed), type=OAuth)
            is_claimed = row.renewing_until and row.renewing_until > now()
            if is_claimed or secret.access_token != old_token:
                return secret, False
            claim = update(tool_credentials).filter_by(id=credential_id)
            connection.execute(claim.values(renewing_until=now() + timedelta(seconds=lease_s)))
            return secret, True

        if found := await self._db.write(write):
            return found
        raise RunError("the tool's credential has been deleted", code="missing_tool")

    async def end_renewal(self, tenant_id: TenantId, credential_id: str, secret: OAuth) -> None:
        sealed = self._vault.seal(tenant_id, msgspec.json.encode(secret).decode())

        def write(connection: Connection) -> None:
            bump = update(tenants).filter_by(id=tenant_id).values(revision=tenants.c.revision + 1)
            connection.execute(bump)
            this = update(tool_credentials).filter_by(id=credential_id)
            connection.execute(this.values(sealed=sealed, renewing_until=None))

        await self._db.write(write)
