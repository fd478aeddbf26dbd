"""A loan's budget, with a real database and two clients in the place of two workers."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta

import pytest

from flowpen.errors import RunError
from flowpen.files import File
from flowpen.llm import ChatRequest, Embed, ModelChoice, ToolCall, Turn
from flowpen_core.core import Core, open_core
from flowpen_core.ids import now
from flowpen_core.settings import Settings
from flowpen_core.store import loans
from flowpen_core.tenant import Actor, Tenant
from flowpen_worker.egress import Guard
from flowpen_worker.models import budget
from flowpen_worker.models.access import ModelAccess
from flowpen_worker.models.client import ModelClient
from tests.support.model_caller import DONE, delta
from tests.support.model_server import Raw, Reply

OPERATOR = Actor("", "operator")
BUDGET = 300


@dataclass
class Borrower:
    core: Core
    tenant: Tenant
    workers: list[ModelAccess]

    def ask(self, worker=0, **options):
        request = ChatRequest(ModelChoice(), [Turn("user", "hi")], options)
        return self.workers[worker].chat(request, lambda text: None)

    async def used(self):
        return (await self.core.loans.all(self.tenant.id))[0]["used_tokens"]


async def lend(core, base_url, api_key):
    tenant = await core.tenants.create(OPERATOR, "ann")
    fields = {"name": "house", "kind": "openai", "base_url": base_url, "api_key": api_key}
    limits = {"default_model": "small", "models": [], "max_output_tokens": 100}
    lent = await core.lent_providers.create(OPERATOR, fields | limits)
    terms = {"token_budget": BUDGET, "period": "day", "fallback": True}
    await core.loans.put(OPERATOR, tenant.id, lent["id"], terms)


@pytest.fixture
async def borrower(server, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "LOOK_AGAIN_S", 0.005)
    async with AsyncExitStack() as stack:
        core, _ = await stack.enter_async_context(open_core(Settings(data_dir=str(tmp_path))))
        await lend(core, server.base_url, server.api_key)
        tenant, closed = await core.tenants.get("ann"), Guard(frozenset(), remedy="")
        clients = [await stack.enter_async_context(ModelClient()) for _ in range(2)]
        for client in clients:
            client.loans = core.loans
        yield Borrower(core, tenant, [ModelAccess(each, tenant, closed) for each in clients])


async def test_calls_at_once_stay_within_the_budget(borrower, server):
    server.otherwise = lambda body: Reply("word " * body["max_tokens"])
    ended = await asyncio.gather(
        *(borrower.ask(each % 2) for each in range(20)), return_exceptions=True
    )
    served = [
        each.input_tokens + each.output_tokens for each in ended if not isinstance(each, RunError)
    ]
    assert BUDGET - 30 < sum(served) == await borrower.used() <= BUDGET
    assert {each.problem.code for each in ended if isinstance(each, RunError)} == {"model_budget"}


async def test_short_calls_wait_for_what_others_hold(borrower):
    await asyncio.gather(*(borrower.ask(each % 2) for each in range(20)))
    assert await borrower.used() == 20 * 4


async def test_a_server_that_reports_no_usage_is_judged_by_the_bytes(borrower, server):
    server.script(Raw([delta("abc" * 50), DONE]))
    await borrower.ask()
    assert 50 < await borrower.used() < 70


async def test_embeddings_count(borrower):
    await borrower.workers[0].embed(Embed(ModelChoice("embedder"), ["one two three"]))
    assert await borrower.used() == 3


@pytest.mark.parametrize("options", [{"n": 9}, {"max_tokens": -1}, {"extra_body": {"tools": [1]}}])
async def test_options_that_could_cost_more_are_refused(borrower, server, options):
    with pytest.raises(RunError) as refusal:
        await borrower.ask(**options)
    assert (refusal.value.problem.code, server.requests) == ("model_option", [])


@pytest.mark.parametrize(
    "turn",
    [
        Turn("assistant", "", [], [ToolCall("1", "a", "")], kept={"reasoning_content": "x" * 999}),
        Turn("user", "", [File("a", "text/plain", b"a whole book")]),
    ],
)
async def test_no_part_of_a_prompt_escapes_the_estimate(borrower, server, turn, monkeypatch):
    monkeypatch.setattr(budget, "_IMAGE_TOKENS", 1)
    with pytest.raises(RunError, match=r"this call needs about|not an image"):
        await borrower.workers[0].chat(ChatRequest(ModelChoice(), [turn]), print)
    assert server.requests == []


async def test_what_a_lost_worker_held_is_counted_and_a_new_day_starts_anew(borrower, monkeypatch):
    await borrower.core.loans.hold(borrower.tenant.providers[0].loan.id, 1, BUDGET, for_s=0)
    with pytest.raises(RunError, match="has 0 of 300 tokens"):
        await borrower.ask()
    monkeypatch.setattr(loans, "now", lambda: now() + timedelta(days=1))
    await borrower.ask()
    assert await borrower.used() == 4


async def test_a_lent_key_is_moved_to_a_new_secret_key(tmp_path):
    def opened(**keys):
        return open_core(Settings(data_dir=str(tmp_path), **keys))

    async with opened(secret_key="old" * 20) as (core, _):
        await lend(core, "https://models.example", "lent-key")
    async with opened(secret_key="new" * 20, old_secret_keys="old" * 20):
        pass
    async with opened(secret_key="new" * 20) as (core, _):
        assert (await core.tenants.get("ann")).providers[0].api_key == "lent-key"
