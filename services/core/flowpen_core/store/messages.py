"""Chat history. It belongs to a tenant's flow, and within that to an owner and a session."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert, select

from flowpen.errors import RunError
from flowpen.host import ChatMessage, HistoryRequest
from flowpen_core.db.tables import messages
from flowpen_core.ids import FlowId
from flowpen_core.store.space import size_of

# Far beyond any model's context. It bounds what one request of a run can make the worker hold.
MAX_HISTORY_CHARACTERS = 32_000_000

_INSERT = insert(messages)
_COLUMNS = [messages.c[name] for name in ChatMessage.__struct_fields__]


def add_messages(
    connection: Connection, flow_id: FlowId, owner: str, new: Sequence[ChatMessage]
) -> int:
    """Returns how many bytes they count as."""
    sizes = [size_of(message.text.encode()) for message in new]
    if new:
        rows = [
            {"flow_id": flow_id, "owner": owner, "size": size, **message.as_record()}
            for message, size in zip(new, sizes, strict=True)
        ]
        connection.execute(_INSERT, rows)
    return sum(sizes)


def newest_messages(
    connection: Connection, flow_id: FlowId, owner: str, request: HistoryRequest
) -> list[ChatMessage]:
    """Oldest first."""
    query = (
        select(*_COLUMNS)
        .filter_by(flow_id=flow_id, owner=owner, **request.filters())
        .order_by(messages.c.id.desc())
        .limit(min(request.limit, 2**31 - 1))
    )
    found, size = [], 0
    with connection.execute(query) as rows:
        for row in rows:
            found.append(ChatMessage(*row))
            size += sum(map(len, row))
            if size > MAX_HISTORY_CHARACTERS:
                message = f"the history asked for is over {MAX_HISTORY_CHARACTERS:,} characters"
                raise RunError(message, code="too_large")
    return found[::-1]
