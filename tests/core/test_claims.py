import asyncio
import random

import pytest

from flowpen_core.core import open_core
from flowpen_core.first_start import DEFAULT_TENANT
from flowpen_core.run import Leavings, Result, RunRequest
from flowpen_core.settings import Settings
from flowpen_core.store.submissions import Submission


async def offers_in(queue):
    await queue.push("the end")
    offers = []
    while (run_id := await queue.take()) != "the end":
        offers.append(run_id)
    return offers


@pytest.mark.parametrize("seed", range(3))
async def test_a_backlog_drains_with_at_most_two_offers_for_a_run(tmp_path, seed):
    """Workers hold offers for a while before they claim, as they do when they are busy."""
    chance, total = random.Random(seed), 100
    async with open_core(Settings(data_dir=str(tmp_path))) as (core, _):
        submission = Submission(await core.tenants.get(DEFAULT_TENANT), RunRequest())
        runs = await asyncio.gather(*(core.submissions.submit(submission) for _ in range(total)))
        taken, running, ended = await offers_in(core.queue), [], []

        async def claim(run_id):
            if held := await core.claims.claim(run_id, "worker", f"{chance.random()}", bool):
                running.append(held)

        await asyncio.gather(*map(claim, taken))
        offered, taken = len(taken), []
        while taken or running:
            if taken and (not running or chance.random() < 0.3):
                await claim(taken.pop(chance.randrange(len(taken))))
            else:
                ended.append(running.pop(chance.randrange(len(running))))
                await core.claims.finish(ended[-1], Result(), Leavings())
                taken += (fresh := await offers_in(core.queue))
                offered += len(fresh)

    assert sorted(each.run_id for each in ended) == sorted(run.id for run in runs)
    assert offered <= 2 * total
