"""Alembic runs this file, on the connection that `migrate` gives it."""

from alembic import context

from flowpen_core.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
