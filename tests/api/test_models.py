"""Providers of each kind, speech, and the operator's loans, through the real service."""

import json
import uuid

import pytest

from tests.support.maker_servers import AnthropicServer
from tests.support.model_server import Failure, Gate, Reply

CHAT = """
nodes:
  ask: {use: chat_input}
  llm: {use: model, with: {prompt: "{{ ask.message }}", retries: 0}}
  say: {use: reply, with: {text: "{{ llm.text }}"}}
"""
SPEAKING_AGENT = """
nodes:
  voice: {use: speak, tool_mode: true, with: {provider: speech}}
  agent:
    use: agent
    with: {provider: Anthropic, model: claude, prompt: Greet me., tools: "{{ voice.tools }}"}
  ear: {use: transcribe, with: {provider: speech, audio: "{{ agent.files.0 }}"}}
  say: {use: reply, with: {text: "{{ agent.answer }} {{ ear.text }}"}}
"""
FETCH = """
nodes:
  get: {use: http_request, with: {url: "%s"}}
"""


@pytest.fixture
def lent(service, model):
    fields = {"base_url": model.base_url, "api_key": model.api_key, "default_model": "small"}
    return service.operator.post("/lent-providers", fields | {"name": f"house-{uuid.uuid4()}"})


def lend(admin, lent, token_budget):
    terms = {"token_budget": token_budget, "fallback": True}
    admin.service.operator.request("PUT", f"/tenants/{admin.tenant_id}/loans/{lent['id']}", terms)


def used(admin):
    return admin.get(f"/tenants/{admin.tenant_id}/loans")[0]["used_tokens"]


def test_an_agent_on_anthropic_speaks_and_is_transcribed(admin, model):
    with AnthropicServer() as claude:
        admin.use_model(model, name="speech", fallback=False)
        admin.use_model(claude, name="ours", kind="anthropic", fallback=False)
        admin.limit(egress_allow=[model.address, claude.address])
        claude.script(
            Reply(calls=[("voice", {"text": "Grüß dich"})], reasoning="Aloud."), Reply("I said:")
        )

        run = admin.run(admin.add(SPEAKING_AGENT))

    assert (run["error"], run["text"]) == (None, "I said: Grüß dich")
    spoken, heard = (each.body for each in model.requests)
    assert (spoken["model"], heard["model"], heard["filename"]) == (
        "tts-1",
        "whisper-1",
        "speech.mp3",
    )


def test_a_kind_supplies_its_address_if_it_has_one(admin):
    made = admin.post("/providers", {"name": "a", "kind": "groq", "api_key": "k"})
    assert made["base_url"] == "https://api.groq.com/openai/v1"
    assert "needs a base_url" in str(
        admin.post("/providers", {"name": "b", "kind": "azure"}, expect=422)
    )


def test_a_tenant_uses_a_loan_until_its_budget_is_spent(service, admin, model, lent):
    flow_id, other = admin.add(CHAT), service.tenant()
    lend(admin, lent, 50)
    lend(other, lent, 1_000)
    model.script(Failure(401, f"{model.api_key} of org-secret"), Reply("word " * 45))

    refused, served, spent = (admin.run(flow_id, "hi") for _ in range(3))

    assert (refused["error"]["code"], served["status"]) == ("model_auth", "succeeded")
    assert (spent["error"]["code"], used(admin), used(other)) == ("model_budget", 46, 0)
    assert [each.body["max_tokens"] < 50 for each in model.requests] == [True, True]
    seen = json.dumps(
        [refused, admin.get("/providers"), admin.get(f"/tenants/{admin.tenant_id}/audit")]
    )
    assert lent["name"] in seen
    assert not any(secret in seen for secret in (model.api_key, model.address, "org-secret"))
    assert model.api_key not in json.dumps(service.operator.get("/lent-providers"))

    lend(admin, lent, 1_000)
    assert (admin.run(flow_id, "hi")["text"], used(admin)) == ("You said: hi", 50)
    assert admin.run(admin.add(FETCH % model.base_url))["error"]["code"] == "egress_denied"
    admin.patch(f"/providers/{lent['id']}", {"name": "mine"}, expect=404)

    service.operator.request("DELETE", f"/lent-providers/{lent['id']}")
    assert admin.start(flow_id, "hi", expect=422)["problems"][0]["code"] == "missing_model"


def test_a_cancelled_call_is_counted_and_frees_what_it_held(admin, model, lent):
    flow_id = admin.add(CHAT)
    lend(admin, lent, 1_000)
    model.script(Reply("first last", gate=Gate()))
    admin.wait_for(first := admin.start(flow_id, "hi")["id"], "token")
    second = admin.start(flow_id, "hi")["id"]

    admin.post(f"/runs/{first}/cancel")

    assert admin.events(second)[-1].data["text"] == "You said: hi"
    assert 4 < used(admin) < 50
