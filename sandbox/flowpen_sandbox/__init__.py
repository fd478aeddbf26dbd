"""The wall between tenant code and everything else: wire protocol, guest and backends."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

Streams = tuple["asyncio.StreamReader", "asyncio.StreamWriter"]

Dial = Callable[[str, int], Awaitable[Streams]]
"""Connects a run to a host and port, or raises `RunError` with the reason for refusing."""
