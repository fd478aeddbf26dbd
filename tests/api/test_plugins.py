"""A plugin on the real SDK, which is installed once, from this machine's own package index."""

import base64
import json

import pytest

from tests.support.model_server import Reply
from tests.support.plugins import difypkg
from tests.support.programs import program
from tests.support.service import Service, require_sandbox

CHORES = """
inputs: {paper: {type: file}}
nodes:
  do:
    use: call_tool
    with: {provider: acme/desk/clerk, tool: chores, arguments: {paper: "{{ inputs.paper }}"}}
outputs: {parts: "{{ do.parts }}", fields: "{{ do.fields }}", words: "{{ do.words }}"}
"""
AGENT = """
nodes:
  tools: {use: toolset, with: {provider: clerk, only: [add], fixed: {add: {negate: "true"}}}}
  agent: {use: agent, with: {prompt: Add., tools: "{{ tools.tools }}"}}
"""


def credential(key):
    return {"secret": {"type": "values", "values": {"key": key, "office": "back-office"}}}


def upload(admin, content, expect=201, **fields):
    provider = json.dumps({"name": "ours", "kind": "plugin", **fields})
    form = {"files": {"file": ("desk.difypkg", content)}, "data": {"provider": provider}}
    return admin.post("/tools/providers/upload", expect=expect, **form)


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    require_sandbox()
    python = program("python3.12", "python")
    with Service(tmp_path_factory.mktemp("plugins"), SANDBOX_PYTHONS=python, DRAIN_S=0) as service:
        admin = service.tenant()
        upload(admin, difypkg(), credential=credential("desk-secret"))
        yield admin
        admin.request("DELETE", "/tools/providers/ours")
        assert service.sql("SELECT count(*) FROM environment_parts") == [(0,)]
        assert admin.get(f"/tenants/{admin.tenant_id}")["stored_bytes"] < 2**20


def test_a_credential_is_checked_by_the_plugin_itself(owner):
    wrong = owner.post("/tools/providers/ours/credentials", credential("other"), expect=422)

    assert "that key opens no desk" in wrong["detail"]


def test_a_plugin_calls_back_and_gives_every_kind_of_result(owner, model):
    owner.use_model(model)
    model.script(*[Reply("Good day to you"), Reply("Long."), Reply('{"a": 1}')] * 2)
    flow_id, paper = owner.add(CHORES), {"paper": owner.add_file("a.txt", b"ab")["id"]}

    events = owner.events(owner.start(flow_id, inputs=paper)["id"])

    assert events[-1].data["error"] is None
    outputs = events[-1].data["outputs"]
    files = [
        (part["name"], base64.b64decode(part["data"]))
        for part in outputs["parts"]
        if part["type"] == "file"
    ]
    assert files == [("copy.txt", b"ab" * 5_000), ("stamp.png", b"\x89\r\n\xff\n")]
    assert {"type": "link", "url": "https://example.com/desk"} in outputs["parts"]
    assert outputs["words"] == "-11 at back-office"
    assert "Permission denied" in outputs["fields"].pop("the_run")
    assert outputs["fields"] == {
        "answer": "Good day to you",
        "vectors": 2,
        "visits": 1,
        "key": "********",
        "too_much": "'ours' can store at most 1,024 bytes under 10,000 keys",
        "best": "red ink",
        "heard": "Next!",
        "summary": "Long.",
        "form": {"a": 1},
        "not_granted": "the flow does not name the tool provider 'crm'",
    }
    progress = [event.data["message"] for event in events if event.name == "tool.progress"]
    assert "sorting" in progress
    assert any(line.startswith("filing: ") for line in progress)
    assert owner.run(flow_id, inputs=paper)["outputs"]["fields"]["visits"] == 2


def test_a_model_sees_and_sets_only_its_own_parameters(owner, model):
    for provider in owner.get("/providers"):
        owner.request("DELETE", f"/providers/{provider['id']}")
    owner.use_model(model)
    calls = [("add", {"a": "1", "b": "2"}), ("add", {"a": 5}), ("add", {"a": 1, "negate": False})]
    model.script(Reply("", calls=calls), Reply("Done"))

    assert owner.run(owner.add(AGENT))["error"] is None

    (offered,) = model.requests[0].body["tools"]
    assert list(offered["function"]["parameters"]["properties"]) == ["a", "b"]
    cast, defaulted, refused = (turn["content"] for turn in model.requests[1].body["messages"][-3:])
    assert (cast, defaulted) == ("-3", "-15")
    assert "there is no parameter 'negate'" in refused


def test_a_plugin_that_cannot_be_installed_leaves_nothing(admin):
    refusal = upload(admin, difypkg({"requirements.txt": "not-there"}), expect=422)

    assert "not-there" in refusal["detail"]
    assert admin.get("/packages") == []
    assert "ours" not in [each["name"] for each in admin.get("/tools/providers")]
