"""Counts each tenant's stored bytes: the sum of the `size` column over all its rows."""

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, func, select, update

from flowpen.errors import TooLarge
from flowpen_core.db.tables import tenants
from flowpen_core.ids import TenantId
from flowpen_core.tenant import Tenant

# A row's ids, times and index entries, so that many empty rows count too.
_ROW_BYTES = 400

_GROWN = tenants.c.stored_bytes + bindparam("size")
_COUNT = update(tenants).where(tenants.c.id == bindparam("tenant")).values(stored_bytes=_GROWN)
_RESERVE = _COUNT.where(bindparam("most") >= _GROWN)


def size_of(*contents: bytes) -> int:
    return _ROW_BYTES + sum(map(len, contents))


def count(connection: Connection, tenant_id: TenantId, size: int) -> None:
    """For what must be stored even past the limit, such as the result of an admitted run."""
    connection.execute(_COUNT, {"tenant": tenant_id, "size": size})


def reserve(connection: Connection, tenant: Tenant, size: int) -> bool:
    values = {"tenant": tenant.id, "size": size, "most": tenant.quotas.max_stored_mb * 2**20}
    return bool(connection.execute(_RESERVE, values).rowcount)


def require(connection: Connection, tenant: Tenant, content: bytes) -> int:
    if not reserve(connection, tenant, size := size_of(content)):
        raise exhausted(tenant)
    return size


def exhausted(tenant: Tenant) -> TooLarge:
    return TooLarge(
        f"the tenant would store more than {tenant.quotas.max_stored_mb:,} MB, which is "
        "max_stored_mb; delete flows or chat history, shorten retention, or ask the operator",
        code="storage_limit",
    )


def delete_rows(
    connection: Connection, tenant_id: TenantId, table: Table, which: ColumnElement[bool]
) -> int:
    """Delete rows of this tenant and give their space back. Returns how many there were."""
    size = connection.scalar(select(func.sum(table.c.size)).where(which))
    if not size:
        return 0
    count(connection, tenant_id, -int(size))
    return connection.execute(delete(table).where(which)).rowcount
