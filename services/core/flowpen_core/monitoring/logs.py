"""The process's log, on standard error: as text, or as one JSON object a line."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

from flowpen_core.settings import Settings

subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)
"""The ids of the tenant and the run that this task works for. Each JSON line carries them."""

_MOST_CAUSES = 10


def start(settings: Settings) -> None:
    as_json = settings.log_format == "json"
    name = settings.log_level or ("info" if as_json else "warning")
    level = logging.getLevelNamesMapping()[name.upper()]
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonLines() if as_json else text)
    # Below warnings, libraries log the requests and queries that pass through them.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    logging.getLogger("flowpen").setLevel(level)
    logging.captureWarnings(True)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if not record.name.startswith("flowpen"):
            message = message.partition("\n")[0]  # asyncio goes on to print a task's values.
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message.encode(errors="replace").decode(),
            **(subject.get() or {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exceptions"] = _chain(record.exc_info[1])
        return msgspec.json.encode(line).decode()


def _chain(error: BaseException | None) -> list[dict[str, Any]]:
    """Each type and stack, and no message: that may quote whatever a tenant sent."""
    chain: list[dict[str, Any]] = []
    while error is not None and len(chain) < _MOST_CAUSES:
        stack = [
            f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        chain.append({"type": type(error).__qualname__, "stack": stack})
        error = error.__cause__ or error.__context__
    return chain
