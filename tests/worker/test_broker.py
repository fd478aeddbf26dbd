import asyncio
from types import SimpleNamespace

from flowpen.files import ReadFile
from flowpen.llm import ChatRequest, ModelChoice, Turn
from flowpen_core.providers import Provider
from flowpen_core.tenant import Tenant
from flowpen_worker.assignment import Assignment
from flowpen_worker.broker import Broker
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import tenants_guard
from flowpen_worker.fetching import Fetcher
from flowpen_worker.models import client as models
from flowpen_worker.server_stores import ServerStores
from tests.support.model_server import Gate, Reply


async def test_a_tenants_model_calls_past_its_share_wait_and_others_do_not(model, monkeypatch):
    monkeypatch.setattr(models, "MAX_CALLS_A_TENANT", 2)
    model.script(*[Reply("first last", gate=(gate := Gate()))] * 2)
    texts = asyncio.Queue()

    def ask(tenant):
        provider = Provider("p", model.base_url, model.api_key, "small", True)
        guard = tenants_guard(Tenant(tenant, tenant), (model.address,))
        owner = Tenant(tenant, tenant, providers=(provider,))
        run = Assignment(owner, None, "run", "flow", "", {}, Conversation(), print, guard, guard)
        broker = Broker(run, client, Fetcher())
        return broker.call(ChatRequest(ModelChoice(), [Turn("user", tenant)]), texts.put_nowait)

    async with models.ModelClient() as client:
        calls = asyncio.gather(*(ask("ann") for _ in range(3)))
        await texts.get(), await texts.get()
        await ask("bob")
        gate.release()
        await calls

    askers = [each.body["messages"][0]["content"] for each in model.requests]
    assert askers == ["ann", "ann", "bob", "ann"]


async def test_cancelling_a_read_makes_no_room_for_another_while_the_database_works():
    started, answered = [], asyncio.get_running_loop().create_future()

    async def get(tenant_id, file_id):
        started.append(file_id)
        await asyncio.shield(answered)

    async def piece(file, start):
        return b"read"

    stores = ServerStores(SimpleNamespace(files=SimpleNamespace(get=get, piece=piece)), None)
    run = SimpleNamespace(tenant=Tenant("ann", "ann"), files=["a"])
    for _ in range(20):
        reading = asyncio.create_task(stores.serve(run, ReadFile("a", 0)))
        await asyncio.sleep(0)
        reading.cancel()
        await asyncio.wait([reading])

    assert len(started) == 4
    answered.set_result(None)
    assert await stores.serve(run, ReadFile("a", 0)) == b"read"
