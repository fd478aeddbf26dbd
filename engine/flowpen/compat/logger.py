"""A logger in the manner of structlog and loguru, which writes to the running node's log."""

import contextlib
import sys
from collections.abc import Awaitable, Callable
from typing import Any, Self

from flowpen.compat.vertex import current_vertex


def _level(level: str) -> Callable[..., None]:
    def write(logger: object, message: object = "", /, *arguments: Any, **fields: Any) -> None:
        if level != "DEBUG" and (vertex := current_vertex.get(None)):
            error = sys.exception() if level == "EXCEPTION" else None
            cause = f" ({type(error).__name__}: {error})" if error else ""
            vertex.log(f"{level}: {_filled(str(message), arguments, fields)}{cause}")

    return write


def _awaitable(write: Callable[..., None]) -> Callable[..., Awaitable[None]]:
    async def write_async(*arguments: Any, **fields: Any) -> None:
        write(*arguments, **fields)

    return write_async


def _filled(message: str, arguments: tuple[Any, ...], fields: dict[str, Any]) -> str:
    """Takes `%s` or `{}`. A message that does not fit its arguments must not fail the run."""
    if arguments:
        with contextlib.suppress(TypeError, ValueError):
            return message % arguments
    if arguments or fields:
        with contextlib.suppress(LookupError, ValueError, AttributeError):
            return message.format(*arguments, **fields)
    return message


class _Logger:
    trace = debug = _level("DEBUG")
    info = success = _level("INFO")
    warn = warning = _level("WARNING")
    error = critical = _level("ERROR")
    exception = _level("EXCEPTION")
    adebug, ainfo, awarning, aerror, acritical, aexception = map(
        _awaitable, (debug, info, warning, error, critical, exception)
    )

    def _unchanged(self, *arguments: Any, **options: Any) -> Self:
        return self

    # There is one place for logs, so there is nothing to configure.
    add = bind = configure = opt = remove = setLevel = _unchanged


logger = _Logger()
