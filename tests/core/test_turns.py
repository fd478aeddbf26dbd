import asyncio

from flowpen_core.turns import Turns


async def test_a_tenant_waits_only_for_its_own_work_and_given_up_work_never_starts():
    turns, started, begun, gate = Turns(), [], asyncio.Event(), asyncio.Event()

    def take(tenant, name):
        async def work():
            started.append(name)
            begun.set()
            if name == "slow":
                await gate.wait()

        return asyncio.create_task(turns.take(tenant, work))

    slow, given_up, last = take("ann", "slow"), take("ann", "given up"), take("ann", "last")
    await begun.wait()
    slow.cancel()
    given_up.cancel()

    await take("bob", "other")
    assert started == ["slow", "other"]
    gate.set()
    await last
    assert started == ["slow", "other", "last"]
