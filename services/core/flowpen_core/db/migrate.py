"""Brings a database up to this release's tables."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from flowpen.errors import Unavailable
from flowpen_core.db.database import take_turns
from flowpen_core.db.vectors import adopt_pgvector

if TYPE_CHECKING:
    from alembic.config import Config

_FOLDER = Path(__file__).with_name("migrations")


def upgrade(connection: Connection) -> None:
    take_turns(connection, "migration")
    known = sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current and current not in known:
        raise Unavailable("the database was written by a newer Flowpen; upgrade this one")
    if current != known[-1]:
        # Importing Alembic would be a fifth of a start that has nothing to migrate.
        from alembic import command

        command.upgrade(alembic_config(connection), "head")
    adopt_pgvector(connection)


def is_drafted(name: str | None, kind: str, parents: object) -> bool:
    """False for what the second migration makes by hand, and tables.py does not describe."""
    return not (name or "").startswith("chunk_terms")


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    return config
