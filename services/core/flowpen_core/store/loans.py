"""Which tenant may use which of the operator's providers, and how much of its budget is left.

Before a call, the most that it can cost is held, and afterwards what it did cost is counted. Both
are transactions, so the budget holds across workers.
"""

from datetime import date, timedelta
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, Row, delete, insert, select, update

from flowpen.errors import NotFound, RunError
from flowpen_core.db.database import Database
from flowpen_core.db.tables import lent_providers, loan_holds, loans
from flowpen_core.ids import TenantId, new_id, now
from flowpen_core.providers import Loan, Provider
from flowpen_core.store.changes import Change, change_in
from flowpen_core.store.lent_providers import find_for_change
from flowpen_core.store.secrets import Record
from flowpen_core.tenant import Actor
from flowpen_core.vault import Vault

Period = Literal["day", "month", "total"]

_RENEWAL = {"day": "; it starts anew each day (UTC)", "month": "; it starts anew each month (UTC)"}


class Hold(Struct, frozen=True):
    id: str
    loan_id: str
    tokens: int


class Loans:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def all(self, tenant_id: TenantId) -> list[Record]:
        return await self._db.read(lambda db: [_record(row) for row in _rows(db, tenant_id)])

    async def put(
        self, operator: Actor, tenant_id: TenantId, provider_id: str, terms: Record
    ) -> Record:
        """New terms keep what has been used."""

        def write(connection: Connection) -> Record:
            name = find_for_change(connection, provider_id).name
            change = change_in(connection, operator, tenant_id)
            if terms["fallback"]:
                connection.execute(
                    update(loans).filter_by(tenant_id=tenant_id).values(fallback=False)
                )
            start = {"since": _start_of(terms["period"])}
            if old := _loan(change, provider_id):
                change.update(loans, old.id, terms | start | {"used_tokens": _used(old)})
            else:
                change.insert(
                    loans,
                    id=new_id(),
                    lent_provider_id=provider_id,
                    used_tokens=0,
                    **terms,
                    **start,
                )
            change.audit("loan.saved", name=name, **terms)
            return next(_record(row) for row in _rows(connection, tenant_id) if row.name == name)

        return await self._db.write(write)

    async def delete(self, operator: Actor, tenant_id: TenantId, provider_id: str) -> None:
        def write(connection: Connection) -> None:
            name = find_for_change(connection, provider_id).name
            change = change_in(connection, operator, tenant_id)
            if not (loan := _loan(change, provider_id)):
                raise NotFound(f"the provider '{name}' is not lent to this tenant")
            change.delete(loans, loan.id)
            change.audit("loan.deleted", name=name)

        await self._db.write(write)

    async def hold(self, loan_id: str, least: int, most: int, for_s: float) -> Hold | None:
        """Up to `most` tokens. None while other calls hold what would be needed."""

        def write(connection: Connection) -> Hold | RunError | None:
            if not (loan := _locked(connection, loan_id)):
                return RunError("the operator no longer lends this provider", code="missing_model")
            holds = connection.execute(select(loan_holds).filter_by(loan_id=loan_id)).all()
            # Their worker was lost, so nobody knows what they cost.
            if lost := [each for each in holds if each.until <= now()]:
                connection.execute(
                    delete(loan_holds).where(loan_holds.c.id.in_(each.id for each in lost))
                )
                _count(connection, loan, sum(each.tokens for each in lost))
            left = loan.token_budget - _used(loan) - sum(each.tokens for each in lost)
            if left < least:
                return _spent(loan, left, least)
            hold = Hold(new_id(), loan_id, min(most, left))
            if hold.tokens > loan.token_budget - _used(loan) - sum(each.tokens for each in holds):
                return None
            row = {"id": hold.id, "loan_id": loan_id, "tokens": hold.tokens}
            connection.execute(
                insert(loan_holds), row | {"until": now() + timedelta(seconds=for_s)}
            )
            return hold

        if isinstance(outcome := await self._db.write(write), RunError):
            raise outcome
        return outcome

    async def settle(self, hold: Hold, cost: int) -> None:
        def write(connection: Connection) -> None:
            if loan := _locked(connection, hold.loan_id):
                was_held = connection.execute(delete(loan_holds).filter_by(id=hold.id)).rowcount
                _count(connection, loan, cost if was_held else cost - hold.tokens)

        await self._db.write(write)


def snapshot(connection: Connection, vault: Vault, tenant_id: TenantId) -> list[Provider]:
    return [
        Provider(
            row.name,
            row.base_url,
            vault.open(row.lent_provider_id, row.sealed),
            row.default_model,
            row.fallback,
            row.kind,
            Loan(row.id, tuple(row.models), row.max_output_tokens),
        )
        for row in _rows(connection, tenant_id)
    ]


def _rows(connection: Connection, tenant_id: TenantId) -> list[Row[Any]]:
    lent = (each for each in lent_providers.c if each.name not in loans.c)
    query = select(loans, *lent).join(lent_providers).where(loans.c.tenant_id == tenant_id)
    return list(connection.execute(query.order_by(loans.c.created_at)))


def _record(row: Row[Any]) -> Record:
    """All that a tenant may know: neither the key nor the address."""
    shown = (
        "name",
        "kind",
        "default_model",
        "models",
        "max_output_tokens",
        "fallback",
        "period",
        "token_budget",
    )
    fields = {name: getattr(row, name) for name in shown}
    return {"id": row.lent_provider_id, "lent": True, **fields, "used_tokens": _used(row)}


def _loan(change: Change, provider_id: str) -> Row[Any] | None:
    this = select(loans).filter_by(tenant_id=change.tenant_id, lent_provider_id=provider_id)
    return change.connection.execute(this.with_for_update()).first()


def _locked(connection: Connection, loan_id: str) -> Row[Any] | None:
    return connection.execute(select(loans).filter_by(id=loan_id).with_for_update()).first()


def _start_of(period: Period) -> date:
    today = now().date()
    return {"day": today, "month": today.replace(day=1)}.get(period, date(1970, 1, 1))


def _used(loan: Row[Any]) -> int:
    return int(loan.used_tokens) if loan.since >= _start_of(loan.period) else 0


def _count(connection: Connection, loan: Row[Any], tokens: int) -> None:
    counted = {
        "used_tokens": max(0, _used(loan) + tokens),
        "since": max(loan.since, _start_of(loan.period)),
    }
    connection.execute(update(loans).filter_by(id=loan.id).values(counted))


def _spent(loan: Row[Any], left: int, needed: int) -> RunError:
    return RunError(
        f"the lent provider's budget has {max(left, 0):,} of {loan.token_budget:,} tokens "
        f"left, and this call needs about {needed:,}{_RENEWAL.get(loan.period, '')}",
        code="model_budget",
    )
