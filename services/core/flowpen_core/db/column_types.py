"""The types of column that make SQLite and PostgreSQL hold the same values."""

from array import array
from datetime import UTC, datetime

from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    BindParameter,
    ColumnElement,
    DateTime,
    Dialect,
    Integer,
    LargeBinary,
    Text,
    TypeDecorator,
    cast,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite does not keep the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class _AnyText(TypeDecorator[str]):
    """PostgreSQL's text cannot hold NUL, which callers and sandboxes can send. So it is escaped."""

    impl = Text(collation="C")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\1", "\1\2").replace("\0", "\1\3")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\1\3", "\0").replace("\1\2", "\1")


class _Floats(TypeDecorator[bytes]):
    """Packed 32-bit floats. The column is `real[]` or pgvector's `vector`: see vectors.py."""

    impl = ARRAY(REAL)
    cache_ok = True

    def bind_expression(self, value: BindParameter[bytes]) -> ColumnElement[bytes]:
        return cast(value, self)

    def column_expression(self, column: ColumnElement[bytes]) -> ColumnElement[bytes]:
        return cast(column, self)

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> list[float]:
        return array("f", value or b"").tolist()

    def process_result_value(self, value: list[float] | None, dialect: Dialect) -> bytes | None:
        return None if value is None else array("f", value).tobytes()


# Lengths are checked on the way in. Text sorts by code point on both databases.
TEXT = Text().with_variant(_AnyText(), "postgresql")
SERIAL = BigInteger().with_variant(Integer, "sqlite")
VECTOR = LargeBinary().with_variant(_Floats(), "postgresql")
