"""Calls that are owed to callers once their runs end or pause. Any worker can make each."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, insert, select, update

from flowpen.errors import NotFound
from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs, tenants, webhooks
from flowpen_core.ids import RunId, TenantId, now
from flowpen_core.run import AT_REST, Run
from flowpen_core.store.changes import as_struct
from flowpen_core.store.run_rows import SHOWN, run_of
from flowpen_core.vault import Vault

# After each failed try. The last try is about a day after the first.
DELAYS_S = (1, 5, 30, 120, 600, 3_600, 4 * 3_600, 18 * 3_600)
TIMEOUT_S = 15

# A worker that dies during a try leaves it to another after this long.
_HELD_FOR = timedelta(seconds=2 * TIMEOUT_S)


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Delivery:
    webhook: Webhook
    run: Run
    tenant_id: TenantId
    tenant_revision: int
    attempt: int
    held_until: datetime


class WebhookState(Struct):
    url: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_error: str | None
    due_at: datetime | None


class Webhooks:
    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault

    def add(
        self, connection: Connection, tenant_id: TenantId, run_id: RunId, hook: Webhook
    ) -> None:
        row = {"id": run_id, "tenant_id": tenant_id, "url": hook.url, "due_at": now()}
        row |= {"sealed": self._vault.seal(tenant_id, hook.secret), "attempts": 0}
        connection.execute(insert(webhooks), {**row, "status": "pending"})

    async def state(self, run_id: RunId) -> WebhookState:
        query = select(webhooks).filter_by(id=run_id)
        if row := await self._db.read(lambda connection: connection.execute(query).first()):
            return as_struct(row, WebhookState)
        raise NotFound("the run has no webhook")

    async def due(self, besides: set[TenantId], most: int) -> list[tuple[RunId, TenantId]]:
        # In a join, SQLite would start from all the runs that have ended.
        status = select(runs.c.status).where(runs.c.id == webhooks.c.id).scalar_subquery()
        query = (
            select(webhooks.c.id, webhooks.c.tenant_id)
            .where(webhooks.c.due_at <= now(), status.in_(AT_REST))
            .where(webhooks.c.tenant_id.not_in(besides))
            .order_by(webhooks.c.due_at)
            .limit(most)
        )
        return await self._db.read(
            lambda db: [(row.id, row.tenant_id) for row in db.execute(query)]
        )

    async def take(self, run_id: RunId) -> Delivery | None:
        """None if another worker was quicker."""

        def write(connection: Connection) -> Delivery | None:
            query = select(*SHOWN, tenants.c.revision).join(tenants).where(runs.c.id == run_id)
            run: Any = connection.execute(query.with_for_update(of=runs, key_share=True)).first()
            if not run or run.status not in AT_REST:
                return None
            mine = update(webhooks).where(webhooks.c.id == run_id, webhooks.c.due_at <= now())
            held = mine.values(due_at=now() + _HELD_FOR, attempts=webhooks.c.attempts + 1)
            if not (row := connection.execute(held.returning(webhooks)).first()):
                return None
            hook = Webhook(row.url, self._vault.open(row.tenant_id, row.sealed))
            return Delivery(
                hook, run_of(run), row.tenant_id, run.revision, row.attempts, row.due_at
            )

        return await self._db.write(write)

    async def settle(self, delivery: Delivery, error: str | None, *, retry: bool = True) -> None:
        outcome: dict[str, Any] = {
            "status": "failed" if error else "delivered",
            "due_at": None,
            "last_error": error,
        }
        if error and retry and delivery.attempt <= len(DELAYS_S):
            due_at = now() + timedelta(seconds=DELAYS_S[delivery.attempt - 1])
            outcome |= {"status": "pending", "due_at": due_at}
        # If the run has gone on meanwhile, another call is owed.
        this = update(webhooks).filter_by(id=delivery.run.id, due_at=delivery.held_until)
        await self._db.write(lambda connection: connection.execute(this.values(outcome)).close())


def owe_again(connection: Connection, run_id: RunId) -> None:
    """For a run that leaves a pause."""
    fresh = {"status": "pending", "attempts": 0, "last_error": None, "due_at": now()}
    connection.execute(update(webhooks).filter_by(id=run_id).values(fresh))
