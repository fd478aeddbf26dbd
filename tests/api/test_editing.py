"""Editing stored flows over HTTP, and running one node."""

from tests.support import langflow, oracle
from tests.support.deployments import on_one_machine
from tests.support.editing import add, configure, connect, move
from tests.support.service import EXAMPLES

GREETER = [
    add("chat_input", "ask"),
    add("reply", "say", fields={"text": "Hello,"}),
    connect("ask", "say.text"),
]
CODE = "def main(word): return {'loud': word.upper()}"
SHOUT = """
from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema.message import Message

class Shout(Component):
    inputs = [MessageTextInput(name="word")]
    outputs = [Output(name="loud", method="shout")]

    def shout(self) -> Message:
        return Message(text=self.word.upper())
"""


def edit(client, flow, *operations, expect=200, **how):
    body = {"base_version": flow["version"], "operations": operations, **how}
    return client.post(f"/flows/{flow['flow_id']}/edit", body, expect=expect)


def new(client, *operations):
    return client.post("/flows/new", {"name": "Greeter", "operations": operations})


def codes(answer):
    return [problem["code"] for problem in answer["problems"]]


def test_a_draft_is_tried_then_saved_and_a_second_editor_is_told(admin):
    empty = new(admin)
    flow_id, renamed = empty["flow_id"], {"op": "set_flow", "name": "Hi", "endpoint_name": "hi"}

    draft = edit(admin, empty, *GREETER, renamed, dry_run=True)
    assert (draft["saved"], draft["version"], draft["added"]) == (False, 1, ["ask", "say"])
    assert admin.get(f"/flows/{flow_id}/graph") == empty

    saved = edit(admin, empty, *GREETER, renamed)
    assert saved == draft | {"saved": True, "version": 2}
    assert admin.run("hi", "Ada")["text"] == "Hello,\nAda"

    assert "at version 2, not 1" in edit(admin, empty, add("text"), expect=409)["detail"]
    assert codes(edit(admin, saved, add("text"), add("nothing"), expect=422)) == [
        "invalid_operation"
    ]
    assert admin.get(f"/flows/{flow_id}/graph")["nodes"] == saved["nodes"]
    assert admin.get(f"/flows/{flow_id}/graph?version=1")["nodes"] == []


@on_one_machine
def test_a_working_flow_is_left_unfinished_only_on_purpose_and_then_does_not_run(admin):
    flow = new(admin, *GREETER)

    assert codes(edit(admin, flow, add("calculator"), expect=422)) == [
        "unfinished",
        "invalid_field",
    ]
    flow = edit(admin, flow, add("calculator"), allow_unfinished=True)
    flow = edit(admin, flow, move("calculator", 1, 2))

    assert (flow["finished"], flow["problems"][0]["field"]) == (False, "expression")
    assert "'expression' is required" in admin.start(flow["flow_id"], "a", expect=422)["detail"]
    flow = edit(admin, flow, configure("calculator", expression="1"), add("model"))
    assert (flow["finished"], flow["runnable"], codes(flow)) == (True, False, ["missing_model"])


@on_one_machine
def test_code_meets_policy_even_in_an_unfinished_flow(admin):
    member, coded = admin.colleague("member"), [add("python", code=CODE), add("calculator")]
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"custom_component_admin_only": True})
    flow = new(member)

    assert len(edit(member, flow, *coded, dry_run=True)["problems"]) == 2
    assert len(edit(admin, flow, *coded, dry_run=True)["problems"]) == 1
    assert admin.get(f"/tenants/{admin.tenant_id}/code") == []
    edit(member, flow, *coded, expect=403)
    assert codes(edit(admin, flow, *coded)) == ["invalid_field"]


def test_one_node_runs_in_the_sandbox_as_an_ordinary_run(admin):
    shout = add("python", "shout", code=CODE, fields={"word": "{{ model.text }}"})
    flow_id = new(admin, add("model"), shout)["flow_id"]
    path = f"/flows/{flow_id}/nodes/shout/run"

    assert [each["name"] for each in admin.get(path)["inputs"]] == ["model.text"]
    assert codes(admin.post(path, {}, expect=422)) == ["missing_input"]
    events = admin.events(admin.post(path, {"inputs": {"model.text": "hi"}}, expect=202)["id"])

    assert [each.data["node"] for each in events if each.name == "node.started"] == ["shout"]
    assert events[-1].data["outputs"] == {"loud": "HI"}
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
    admin.post(path, {"inputs": {"model.text": "hi"}}, expect=403)


@on_one_machine
def test_an_approved_interpreter_cannot_be_given_other_code_by_running_it_alone(admin):
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"custom_component_admin_only": True})
    nodes = (
        add("text", fields={"text": "print(1)"}),
        add("run_code"),
        connect("text", "run_code.code"),
    )
    path = f"/flows/{new(admin, *nodes)['flow_id']}/nodes/run_code/run"

    admin.colleague("member").post(path, {"inputs": {"text.text": "print(2)"}}, expect=403)


@on_one_machine
def test_a_key_typed_into_a_langflow_node_is_never_shown_or_stored_in_the_file(admin):
    export = oracle.export()
    langflow.reply(export, (export.add("OpenAIModel", id="model"), "text_output"))
    flow = admin.get(f"/flows/{admin.add(export.to_bytes())}/graph")
    typed = configure("model", api_key="sk-typed-in")

    draft, saved = edit(admin, flow, typed, dry_run=True), edit(admin, flow, typed)

    assert "sk-typed-in" not in str([draft, saved, admin.get(f"/flows/{flow['flow_id']}/export")])
    assert [each["code"] for each in saved["warnings"]] == ["secret_dropped"]


@on_one_machine
def test_a_langflow_nodes_form_follows_its_code(admin):
    flow_id = admin.add(b'{"nodes": [], "edges": []}')
    flow = admin.get(f"/flows/{flow_id}/graph")
    custom = add("CustomComponent", "shout", code=SHOUT, fields={"word": "hi"})

    flow = edit(admin, flow, custom, add("ChatOutput", "say"), connect("shout", "say.input_value"))
    assert admin.run(flow["flow_id"])["text"] == "HI"

    flow = edit(admin, flow, configure("shout") | {"code": SHOUT.replace("word", "phrase")})
    assert [each["name"] for each in flow["nodes"][0]["fields"]] == ["phrase"]
    assert flow["warnings"][0]["code"] == "value_lost"


@on_one_machine
def test_a_file_that_an_upload_refuses_can_be_stored_and_mended(admin):
    content = b'{"flowpen": 1, "nodes": {"sum": {"use": "calculator"}}}'
    admin.upload(content, expect=422)

    flow = admin.post("/flows/graph?save=true", content=content, expect=201)

    assert edit(admin, flow, configure("sum", expression="1"))["runnable"]


@on_one_machine
def test_a_file_is_drawn_without_being_stored_and_components_are_listed_by_format(admin):
    view = admin.post("/flows/graph", content=(EXAMPLES / "02-triage.yaml").read_bytes())
    found = {f: admin.get(f"/components?search=chat&format={f}") for f in ("flowpen", "langflow")}

    assert (view["flow_id"], view["runnable"], admin.get("/flows/")) == (None, True, [])
    assert "chat_input" in [each["type"] for each in found["flowpen"]]
    assert "ChatInput" in [each["type"] for each in found["langflow"]]
    assert admin.get("/components/ChatInput?format=langflow")["outputs"][0]["name"] == "message"
    assert "did you mean 'reply'" in admin.get("/components/replay", expect=404)["detail"]
