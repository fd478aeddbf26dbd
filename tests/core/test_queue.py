import asyncio

from flowpen_core.queue import LocalQueue, Ticket


async def test_tenants_take_turns_within_their_limits():
    queue = LocalQueue()
    for run_id in "a1", "a2", "a3", "b1", "b2":
        await queue.push(Ticket(run_id, run_id[0], max_concurrent_runs=2))

    taken = [await queue.take() for _ in range(4)]
    fifth = asyncio.ensure_future(queue.take())
    await asyncio.sleep(0)

    assert [ticket.run_id for ticket in taken] == ["a1", "b1", "a2", "b2"]
    assert not fifth.done()
    await queue.done(taken[0])
    assert (await fifth).run_id == "a3"
