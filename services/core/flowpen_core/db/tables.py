"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite does not keep the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


_ID = String(36)
_NAME = String(255)
_DIGEST = String(64)
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _column(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, **{"nullable": False, **options})


def _id() -> Column[Any]:
    return _column("id", _ID, primary_key=True)


def _belongs_to(table: str, **options: Any) -> Column[Any]:
    """Deleting the owner deletes all that belongs to it."""
    owner = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(f"{table}_id", _ID, owner, **{"nullable": False, **options})


server_state = Table(
    "server_state",
    metadata,
    _column("name", _NAME, primary_key=True),
    _column("value", JSON),
)

tenants = Table(
    "tenants",
    metadata,
    _id(),
    _column("name", _NAME, unique=True),
    _column("revision", BigInteger),
    _column("policy", JSON),
    _column("quotas", JSON),
    _column("suspended", Boolean),
    _column("stored_bytes", BigInteger),
    _column("created_at", Moment),
)

users = Table(
    "users",
    metadata,
    _id(),
    _belongs_to("tenant"),
    _column("email", _NAME, index=True),
    _column("role", String(16)),
    _column("password_hash", _NAME, nullable=True),
    _column("invitation_digest", _DIGEST, nullable=True, unique=True),
    _column("invitation_expires_at", Moment, nullable=True),
    _column("created_at", Moment),
    UniqueConstraint("tenant_id", "email"),
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    _id(),
    _column("account", _DIGEST, index=True),
    _column("address", _NAME, index=True),
    _column("at", Moment, index=True),
)

keys = Table(
    "keys",
    metadata,
    _id(),
    _belongs_to("tenant", index=True),
    _belongs_to("flow", nullable=True, index=True),
    # Who has seen the key: whoever made it, or made the key that made it.
    _belongs_to("user", nullable=True, index=True),
    _column("is_session", Boolean),
    _column("expires_at", Moment),
    _column("name", _NAME),
    _column("role", String(16)),
    _column("digest", _DIGEST, unique=True),
    _column("created_at", Moment),
)

providers = Table(
    "providers",
    metadata,
    _id(),
    _belongs_to("tenant"),
    _column("name", _NAME),
    _column("kind", String(32)),
    _column("base_url", Text),
    _column("sealed", LargeBinary),
    _column("default_model", _NAME),
    _column("fallback", Boolean),
    _column("created_at", Moment),
    UniqueConstraint("tenant_id", "name"),
)

variables = Table(
    "variables",
    metadata,
    _id(),
    _belongs_to("tenant"),
    _column("name", _NAME),
    _column("type", String(16)),
    _column("sealed", LargeBinary),
    _column("default_fields", JSON),
    _column("created_at", Moment),
    UniqueConstraint("tenant_id", "name"),
)

flows = Table(
    "flows",
    metadata,
    _id(),
    _belongs_to("tenant"),
    _column("name", _NAME),
    _column("description", Text),
    _column("endpoint_name", _NAME, nullable=True),
    _column("format", String(16)),
    _column("version", Integer),
    _column("created_at", Moment),
    _column("updated_at", Moment),
    UniqueConstraint("tenant_id", "name"),
    UniqueConstraint("tenant_id", "endpoint_name"),
)

flow_versions = Table(
    "flow_versions",
    metadata,
    _belongs_to("flow", primary_key=True),
    _column("version", Integer, primary_key=True),
    _column("author", _NAME),
    _column("created_at", Moment),
    _column("code_uses", JSON),
    _column("size", BigInteger),
    _column("content", LargeBinary),
)

custom_code = Table(
    "custom_code",
    metadata,
    _belongs_to("tenant", primary_key=True),
    _column("digest", _DIGEST, primary_key=True),
    _column("author", _NAME),
    _column("approved_by", _NAME, nullable=True),
    _column("flow_name", _NAME),
    _column("node", _NAME),
    _column("size", BigInteger),
    _column("created_at", Moment),
    _column("source", Text),
)

runs = Table(
    "runs",
    metadata,
    _id(),
    _belongs_to("tenant"),
    # An errand has no flow.
    _belongs_to("flow", nullable=True),
    _column("flow_version", Integer),
    _column("owner", _ID),
    _column("session_id", _NAME),
    _column("status", String(16)),
    _column("last_event_id", Integer, nullable=True),
    _column("created_at", Moment),
    _column("started_at", Moment, nullable=True),
    _column("finished_at", Moment, nullable=True),
    _column("size", BigInteger),
    _column("request", LargeBinary),
    # Apart from the request, because they may hold secrets and are dropped when the run ends.
    _column("tweaks", LargeBinary, nullable=True),
    _column("result", LargeBinary, nullable=True),
    Index(None, "tenant_id", "id"),
    Index(None, "flow_id", "id"),
    Index(None, "status", "tenant_id"),
)

run_events = Table(
    "run_events",
    metadata,
    _belongs_to("run", primary_key=True),
    _column("last_id", Integer, primary_key=True),
    _column("batch", LargeBinary),
)

messages = Table(
    "messages",
    metadata,
    _column("id", _SERIAL, primary_key=True),
    _belongs_to("flow"),
    _column("owner", _ID),
    _column("session_id", _NAME),
    _column("context_id", _NAME),
    _column("sender", _NAME),
    _column("sender_name", _NAME),
    _column("timestamp", _NAME),
    _column("size", BigInteger),
    _column("text", Text),
    Index(None, "flow_id", "owner", "session_id", "id"),
)

audit_log = Table(
    "audit_log",
    metadata,
    _column("id", _SERIAL, primary_key=True),
    # No foreign key: the record that a tenant was deleted outlives it.
    _column("tenant_id", _ID, nullable=True),
    _column("at", Moment),
    _column("actor", _NAME),
    _column("actor_key_id", _ID),
    _column("action", String(64)),
    _column("details", JSON),
    Index(None, "tenant_id", "id"),
)
