"""The custom code that a tenant's people have saved, and which of it an admin stands behind."""

from collections.abc import Collection, Mapping

from sqlalchemy import select, update

from flowpen_core.db.tables import custom_code
from flowpen_core.policy import CodeUse
from flowpen_core.store.changes import Change


def record_code(change: Change, code: Mapping[CodeUse, str], vouched: Collection[str]) -> None:
    """Keep each source by its hash. The actor approves the hashes in `vouched`."""
    for digest, source in {use.digest: source for use, source in code.items()}.items():
        this = (custom_code.c.tenant_id == change.tenant_id) & (custom_code.c.digest == digest)
        if change.connection.scalar(select(custom_code.c.digest).where(this)) is None:
            change.insert(custom_code, digest=digest, source=source, author=change.actor.name)
            change.audit("code.added", hash=digest)
        if digest in vouched:
            approve = update(custom_code).where(this, custom_code.c.approved_by.is_(None))
            if change.connection.execute(approve.values(approved_by=change.actor.name)).rowcount:
                change.audit("code.approved", hash=digest)
