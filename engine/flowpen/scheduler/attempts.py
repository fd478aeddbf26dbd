"""Runs one node's component, within its time limit and as often as it may be tried."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import isawaitable
from time import perf_counter

from flowpen.component import Component, Outputs, current_context
from flowpen.errors import RunError
from flowpen.failures import failure_of, is_cancellation
from flowpen.scheduler.alarm import alarm
from flowpen.scheduler.context import NodeContext


async def with_retries(context: NodeContext) -> Outputs:
    node = context.node
    if node.retry:
        for attempt in range(1, node.retry.times + 1):
            try:
                return await _attempt(context)
            except RunError as error:
                context.log(f"Attempt {attempt} failed: {error.problem.message}")
                await asyncio.sleep(node.retry.delay_s)
    return await _attempt(context)


async def _attempt(context: NodeContext) -> Outputs:
    node = context.node
    with as_node(context):
        component = context.configured()
        if node.timeout_s:
            return await _in_time(component, context, node.timeout_s)
        result = component.run(context)
        return await result if isawaitable(result) else result


@contextmanager
def as_node(context: NodeContext) -> Iterator[None]:
    """Whatever goes wrong inside is the node's failure."""
    token = current_context.set(context)
    try:
        yield
    except BaseException as error:
        if is_cancellation(error):
            raise
        raise failure_of(error, context.node.id) from None
    finally:
        current_context.reset(token)


async def _in_time(component: Component, context: NodeContext, seconds: float) -> Outputs:
    deadline, started = asyncio.timeout(seconds), perf_counter()

    def is_late() -> bool:
        return deadline.expired() or perf_counter() - started >= seconds

    try:
        with alarm(seconds):
            result = component.run(context)
        async with deadline:
            outputs = await result if isawaitable(result) else result
        if not is_late():
            return outputs
    except Exception:
        if not is_late():
            raise
    message = f"did not finish within {seconds:g} s"
    raise RunError(message, code="node_timeout", node=context.node.id)
