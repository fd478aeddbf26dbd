from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from bench import lfx_process
from bench.exports import Node
from tests.support import oracle
from tests.support.components import REVERSE, SHOUT, Canvas, by_type
from tests.support.model_server import Reply
from tests.support.service import ENDLESS

SHAPES = """
from lfx.custom import Component
from lfx.io import (
    BoolInput, DataInput, DropdownInput, FloatInput, MessageTextInput, Output, SecretStrInput
)
from lfx.schema import Data, DataFrame, Message


class Shapes(Component):
    name = "ShapeMaker"
    display_name = "Shapes"
    description = "Changes with its mode."
    icon = "box"
    inputs = [
        DropdownInput(name="mode", options=["one", "two"], value="one", real_time_refresh=True),
        MessageTextInput(name="text", display_name="Text", info="Any text.", required=True),
        MessageTextInput(name="extra", show=False),
        SecretStrInput(name="key", advanced=True),
        FloatInput(name="ratio", value=0.5),
        BoolInput(name="loud"),
        DataInput(name="records", is_list=True),
    ]
    outputs = [Output(name="first", display_name="First", method="one")]

    async def update_build_config(self, build_config, field_value, field_name=None):
        build_config["extra"]["show"] = field_value == "two"
        build_config["extra"]["info"] = f"After {self.text}{self.key or ''}"
        return build_config

    def update_outputs(self, frontend_node, field_name, field_value):
        if field_value == "two":
            frontend_node["outputs"].append(Output(name="second", method="two"))
        return frontend_node

    def one(self) -> Message:
        return Message(text=f"{self.text} {self.ratio}")

    def two(self) -> list[Data] | DataFrame:
        return [Data(text=self.extra)]
"""

FIELD_KEYS = [
    *("name", "type", "value", "show", "required", "advanced", "info", "input_types"),
    *("options", "real_time_refresh", "_input_type"),
]


def essentials(form):
    fields = {
        name: {key: field.get(key) for key in FIELD_KEYS}
        | {key: bool(field.get(key)) for key in ("list", "password", "load_from_db")}
        for name, field in form["template"].items()
        if name != "_type"
    }
    outputs = [(each["name"], each["method"], sorted(each["types"])) for each in form["outputs"]]
    looks = ("display_name", "description", "icon", "field_order", "base_classes")
    return fields, outputs, [form[key] for key in looks], form["metadata"]["code_hash"]


def describe(client, code, expect=200, **fields):
    return client.post("/custom_component", {"code": code, **fields}, expect=expect)


def update(client, form, field, value, expect=200, **fields):
    template = form["template"]
    body = {"code": template["code"]["value"], "template": template, "field": field}
    return client.post(
        "/custom_component/update", body | {"field_value": value} | fields, expect=expect
    )


def hooked(statement):
    hook = f"    def update_outputs(self, node, name, value):\n        {statement}\n"
    return f"{SHOUT}\n{hook}        return node\n"


def test_validating_only_parses(admin, tmp_path):
    canary = tmp_path / "canary"
    code = f"import boto3, os\nfrom lfx.io import Output\ndef f(x=open({str(canary)!r}, 'w')): ..."

    assert admin.post("/validate/code", {"code": code}) == {
        "imports": {"errors": ["No module named 'boto3'"]},
        "function": {"errors": []},
    }
    assert "(line 2)" in admin.post("/validate/code", {"code": "\ndef ("})["function"]["errors"][0]
    assert not canary.exists()


def test_the_node_is_lfxs_and_runs_on_both(admin):
    flow = oracle.export()
    theirs = flow.add_custom(SHAPES)
    ours = describe(admin, SHAPES)

    assert (ours["type"], essentials(ours["data"])) == (theirs.type, essentials(theirs.body))

    flow.nodes[0] = node = Node(theirs.id, ours["type"], ours["data"])
    flow.connect(flow.add("ChatInput"), node, "text")
    flow.connect(node, flow.add("ChatOutput"), "input_value")
    here = admin.run(admin.add(flow.to_bytes()), "hi")["text"]
    assert here == oracle.run(flow, "hi").text == "hi 0.5"


def test_a_changed_field_reshapes_the_node_as_on_lfx(admin):
    oracle.require()
    code = SHAPES.replace("{self.text}{self.key or ''}", "that")
    form = describe(admin, code)["data"]
    form["template"]["mode"]["value"] = "two"

    ours = update(admin, form, "mode", "two")

    theirs = lfx_process.call("bench.lfx_editor:refresh", node=form, changed=["mode"])
    assert essentials(ours) == essentials(theirs)
    assert (ours["template"]["extra"]["show"], len(ours["outputs"])) == (True, 2)


def test_a_hook_reads_the_forms_values_and_no_secret_comes_back(admin):
    admin.post("/variables/", {"name": "TOKEN", "value": "a-long-secret", "type": "Credential"})
    form = describe(admin, SHAPES)["data"]
    form["template"]["text"]["value"] = "this "

    for variable, shown in ("TOKEN", "********"), ("NOT_MADE_YET", ""):
        form["template"]["key"]["value"] = variable
        changed = update(admin, form, "mode", "two")
        assert changed["template"]["extra"]["info"] == f"After this {shown}"


@pytest.mark.parametrize(
    ("code", "field", "reply"), [(SHOUT, "marks", "AB!!"), (REVERSE, "times", "baba")]
)
def test_edited_code_keeps_the_values_of_its_node(admin, code, field, reply):
    before = describe(admin, code)["data"]
    before["template"][field]["value"] = 2

    after = describe(admin, code + "# Edited.\n", frontend_node=before)

    canvas = Canvas(by_type(admin.get("/all")))
    flow = canvas.chat_through(canvas.add(after["type"], after["data"]))
    assert after["data"]["edited"] is True
    assert admin.run(admin.post("/flows/", flow)["id"], "ab")["text"] == reply


def test_policy_decides_and_an_admins_call_approves_nothing(admin):
    base, member = f"/tenants/{admin.tenant_id}", admin.colleague("member")
    form = describe(member, SHOUT)["data"]

    admin.patch(f"{base}/policy", {"custom_component_admin_only": True})
    describe(admin, SHOUT)
    for refusal in describe(member, SHOUT, 403), update(member, form, "marks", 2, 403):
        assert "custom_component_admin_only" in refusal["detail"]
    assert admin.get(f"{base}/code") == []

    admin.patch(f"{base}/policy", {"allow_custom_components": False})
    for refusal in describe(admin, SHOUT, 403), update(admin, form, "marks", 2, 403):
        assert "allow_custom_components" in refusal["detail"]


def test_langflows_own_code_is_answered_from_the_catalog(admin):
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
    flow = oracle.export()
    theirs = flow.add("Prompt Template", template="Say {word}", word="yes")

    ours = describe(admin, theirs.field("code")["value"], frontend_node=theirs.body)
    changed = update(admin, ours["data"], "template", "Shout {word}")

    flow.nodes[0] = node = Node(theirs.id, ours["type"], changed)
    flow.connect(node, flow.add("ChatOutput"), "input_value")
    assert admin.run(admin.add(flow.to_bytes()))["text"] == oracle.run(flow).text == "Shout yes"
    other = oracle.export().add("JSONCleaner").field("code")["value"]
    assert "flowpen lfx install" in describe(admin, other, 400)["detail"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def (", "not valid Python"),
        ("X = 1", "no subclass of Component"),
        (f"X = 1 / 0\n{SHOUT}", "ZeroDivisionError: division by zero (line 1"),
        (SHOUT.replace('"count"', '"gone"'), "no method 'gone'"),
        (hooked("import os; os._exit(3)"), "exit"),
        (hooked("node['template'] = 7"), "a form that is not valid"),
        (hooked("node['icon'] = 'x' * 5_000_000"), "larger than 4,194,304 bytes"),
    ],
    ids=range(7),
)
def test_code_that_fails_is_a_400_with_the_cause(admin, code, cause):
    assert cause in describe(admin, code, 400)["detail"]


def test_it_executes_in_the_sandbox_and_cannot_swap_its_source(admin, tmp_path):
    (canary := tmp_path / "canary").write_text("the host's")
    look = f"import os; node['icon'] = str(os.path.exists({str(canary)!r}))"
    code = hooked(f"{look}; node['template']['code']['value'] = 'other'")

    form = describe(admin, code)["data"]

    assert (form["icon"], form["template"]["code"]["value"]) == ("False", code)


def test_it_is_held_to_the_tenants_limits_and_leaves_no_trace(admin):
    admin.limit(run_timeout_s=0.2)
    stored = admin.get(f"/tenants/{admin.tenant_id}")["stored_bytes"]

    refusal = describe(admin, hooked("while True: pass"), 400)

    assert refusal["problems"][0]["code"] == "timeout"
    assert admin.get("/runs") == []
    assert admin.get(f"/tenants/{admin.tenant_id}")["stored_bytes"] == stored


def test_it_queues_as_a_run_does_and_meets_policy_again(admin):
    admin.limit(max_concurrent_runs=1, max_queued_runs=1)
    admin.wait_for(blocker := admin.start(admin.add(ENDLESS))["id"], "log")
    body, key = {"code": SHOUT}, {"x-api-key": admin.key}

    with ThreadPoolExecutor() as pool:
        post = admin.service.http.post
        calls = [pool.submit(post, "/custom_component", json=body, headers=key) for _ in "12"]
        answers = as_completed(calls)
        assert next(answers).result().status_code == 429
        assert [run["id"] for run in admin.get("/runs")] == [blocker]
        admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
        admin.post(f"/runs/{blocker}/cancel")
        late = next(answers).result()

    assert (late.status_code, "allow_custom_components" in late.text) == (403, True)


@pytest.mark.parametrize("kind", ["built-in", "custom", "flowpen"])
def test_a_tools_edits_survive_a_refresh_and_reach_the_model(admin, model, kind):
    forms = by_type(admin.get("/all"))
    code = {
        "built-in": oracle.export().add("CalculatorComponent").field("code")["value"],
        "custom": SHOUT.replace('"text", required=True', '"text", tool_mode=True'),
        "flowpen": REVERSE.replace('"What to turn."', '"What to turn.", tool=True'),
    }[kind]
    form = describe(admin, code)["data"]
    (field,) = (name for name in form["field_order"] if form["template"][name].get("tool_mode"))

    form = update(admin, form, "tool_mode", True, tool_mode=True)
    first, *others = form["template"]["tools_metadata"]["value"]
    assert [each["method"] for each in form["outputs"]] == ["to_toolkit"]
    assert list(first["args"]) == [field]
    first.update(name="mine", description="My words.")
    for row in others:
        row["status"] = False
    form = update(admin, form, field, "", tool_mode=True)

    canvas = Canvas(forms)
    agent = canvas.add("Agent", add_current_date_tool=False, add_calculator_tool=False)
    canvas.connect(canvas.add("Tool", form), agent, "tools")
    admin.use_model(model)
    model.script(Reply(calls=[("mine", {field: "21*2"})]))
    flow = admin.post("/flows/", canvas.chat_through(agent, "input_value"))
    result = {"built-in": "42", "custom": "21*2!", "flowpen": "2*12"}[kind]
    assert result in admin.run(flow["id"], "go")["text"]
    (tool,) = model.requests[0].body["tools"]
    assert tool["function"]["description"] == "My words."

    form = update(admin, form, "tool_mode", False)
    assert "tools_metadata" not in form["template"]
    assert "to_toolkit" not in [each["method"] for each in form["outputs"]]
