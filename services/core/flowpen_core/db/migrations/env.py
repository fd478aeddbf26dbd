"""Alembic runs this file, on the connection that `migrate` gives it."""

from alembic import context

from flowpen_core.db.migrate import is_drafted
from flowpen_core.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    include_name=is_drafted,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
