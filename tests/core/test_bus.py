"""One contract for both buses."""

import asyncio

import pytest

from flowpen.events import Token
from flowpen_core.bus.local import LocalFeed, LocalQueue
from flowpen_core.bus.redis_bus import open_redis_bus


@pytest.fixture(params=["local", "redis"])
async def bus(request):
    if request.param == "local":
        yield LocalQueue(), LocalFeed()
    else:
        async with open_redis_bus(request.getfixturevalue("redis").new_database()) as opened:
            yield opened


async def test_offers_come_in_order_and_once_until_they_are_taken(bus):
    queue, _ = bus
    for run_id in "a", "b", "a", "c":
        await queue.push(run_id)

    assert [await queue.take() for _ in range(2)] == ["a", "b"]
    await queue.push("a")
    assert [await queue.take() for _ in range(2)] == ["c", "a"]


async def test_a_cancel_is_heard(bus):
    queue, _ = bus
    hearing = asyncio.create_task(queue.cancelled())

    while not hearing.done():  # One that is sent before anyone listens may be lost.
        await queue.cancel("a")
        await asyncio.sleep(0.01)

    assert hearing.result() == "a"


async def test_a_reader_gets_the_very_next_events_or_none(bus):
    _, feed = bus
    waiting = asyncio.create_task(feed.read("a", 0))
    for event_id in 1, 2, 3:
        feed.publish("a", event_id, Token(str(event_id)))
    feed.publish("b", 7, Token("what came before this is lost"))

    assert (await waiting)[0] == (1, "token", {"text": "1"})
    assert [entry.id for entry in await feed.read("a", 1)] == [2, 3]
    assert await feed.read("b", 2) == []
    feed.end("a")
    assert await feed.read("a", 3) == []
