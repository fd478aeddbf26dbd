"""What each tenant has used, by UTC day. It outlives the runs, so that it can be billed."""

from datetime import date
from functools import cache
from importlib import import_module
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Executable, Row, select

from flowpen_core.db.database import Database
from flowpen_core.db.tables import usage
from flowpen_core.ids import TenantId, now
from flowpen_core.run import Usage
from flowpen_core.store.changes import as_struct

_SUMS = ("runs", "failed_runs", "run_ms", "input_tokens", "output_tokens")


class DailyUsage(Struct):
    tenant_id: TenantId
    day: date
    runs: int
    failed_runs: int
    """Only of flows. `runs` also counts errands, such as trial calls, which leave no history."""
    run_ms: int
    input_tokens: int
    output_tokens: int


def add(connection: Connection, run: Row[Any], tokens: Usage, *, timed: bool = True) -> None:
    """Count a run that started, on the day it came to rest. A lost one took an unknown time."""
    moment = run.finished_at or now()
    took_s = (moment - run.started_at).total_seconds() if timed else 0
    sums = (
        0 if run.resumes else 1,
        int(run.status == "failed" and run.flow_id is not None),
        round(took_s * 1000),
        tokens.input_tokens,
        tokens.output_tokens,
    )
    key = {"tenant_id": run.tenant_id, "day": moment.date()}
    connection.execute(_upsert(connection.dialect.name), key | dict(zip(_SUMS, sums, strict=True)))


def add_tokens(connection: Connection, tenant_id: TenantId, used: Usage) -> None:
    """For work that is no run, such as embedding a document."""
    sums = dict(zip(_SUMS, (0, 0, 0, used.input_tokens, used.output_tokens), strict=True))
    key = {"tenant_id": tenant_id, "day": now().date()}
    connection.execute(_upsert(connection.dialect.name), key | sums)


async def between(
    db: Database, tenant_id: TenantId | None, first: date, last: date
) -> list[DailyUsage]:
    query = select(usage).where(usage.c.day.between(first, last))
    query = query.filter_by(tenant_id=tenant_id) if tenant_id else query
    ordered = query.order_by(usage.c.day, usage.c.tenant_id)
    rows = await db.read(lambda connection: connection.execute(ordered).all())
    return [as_struct(row, DailyUsage) for row in rows]


@cache
def _upsert(dialect: str) -> Executable:
    statement = import_module(f"sqlalchemy.dialects.{dialect}").insert(usage)
    sums = {name: usage.c[name] + statement.excluded[name] for name in _SUMS}
    upsert: Executable = statement.on_conflict_do_update(
        index_elements=usage.primary_key, set_=sums
    )
    return upsert
