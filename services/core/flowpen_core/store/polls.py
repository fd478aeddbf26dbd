"""How far a run's events have been given to a client that polls, and keeps no position itself."""

from sqlalchemy import select, update

from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs
from flowpen_core.ids import RunId


async def position(db: Database, run_id: RunId) -> int:
    query = select(runs.c.polled_event_id).filter_by(id=run_id)
    return await db.read(lambda connection: connection.scalar(query)) or 0


async def advance(db: Database, run_id: RunId, old: int, new: int) -> bool:
    """False if another poll has taken these events meanwhile."""
    unmoved = update(runs).filter_by(id=run_id, polled_event_id=old or None)
    statement = unmoved.values(polled_event_id=new)
    return await db.write(lambda connection: bool(connection.execute(statement).rowcount))
