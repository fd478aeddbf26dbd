"""The workers, as each described itself at its last beat."""

from typing import Any

from sqlalchemy import Connection, func, select

from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs, workers


async def overview(db: Database) -> dict[str, Any]:
    def read(connection: Connection) -> dict[str, Any]:
        held = select(runs.c.worker_id, func.count()).filter_by(status="running")
        running = dict(connection.execute(held.group_by(runs.c.worker_id)).all())
        waiting = select(func.count(), func.min(runs.c.created_at)).where(runs.c.status == "queued")
        queued, since = connection.execute(waiting).one()
        reporting = select(workers).where(workers.c.report.is_not(None))
        listed = [
            {"id": row.id, "started_at": row.created_at, "running": running.get(row.id, 0)}
            | row.report
            for row in connection.execute(reporting.order_by(workers.c.created_at))
        ]
        return {"queued": queued, "oldest_queued_at": since, "workers": listed}

    return await db.read(read)
