"""What the components that repeat a body have in common."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

_Result = TypeVar("_Result")


async def apart(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Awaits the work in a task of its own.

    Before Python 3.13, a task group that fails can leave its task marked as cancelled, and the
    scheduler would then take the next failure in that task for the end of the run.
    """
    return await asyncio.create_task(work)
