"""A Dify app's way through the service: upload, needs, bindings, runs and export."""

import shutil

from bench.dify_apps import DifyApp
from flowpen import formats
from flowpen.formats.yaml_text import write_yaml
from tests.support.deployments import in_containers

pytestmark = in_containers

SECRET = "the-secret-in-the-file"


def shouting():
    app = DifyApp(text="paragraph").template("shout", "{{ text|upper }}", text="start.text")
    return app.end(loud="shout.output")


def diary():
    app = DifyApp("advanced-chat").variables("environment", pin=("secret", SECRET))
    app.variables("conversation", said=("array[string]", []))
    app.code("size", "def main(pin): return {'n': len(pin)}", {"n": "number"}, pin="env.pin")
    given = {"text": {"type": "variable", "value": ["sys", "query"]}}
    names = {"provider_type": "workflow", "provider_name": "Shouter", "tool_name": "shout"}
    app.add("loud", "tool", tool_parameters=given, **names)
    app.assign("note", "conversation.said", "append", source="loud.loud")
    app.llm("ask", [], memory={"query_prompt_template": "{{#loud.text#}}"})
    return app.answer("say", "{{#size.n#}} {{#ask.text#}}\n{{#conversation.said#}}")


def test_an_app_runs_once_its_needs_are_bound_and_keeps_its_conversation(service, admin, model):
    flow_id = admin.add(write_yaml(diary().document()).encode())
    unmet = admin.start(flow_id, "a", expect=422)["problems"]
    admin.use_model(model)
    admin.request(
        "PUT", "/bindings", {"kind": "flow", "name": "Shouter", "to": admin.add(shouting().file())}
    )

    admin.run(flow_id, "one", session_id="s")
    second = admin.run(flow_id, "two", session_id="s")
    exported = admin.request("GET", f"/flows/{flow_id}/export").content

    assert {each["code"] for each in unmet} == {"missing_flow", "missing_model"}
    assert second["text"] == f'{len(SECRET)} You said: {{"loud": "TWO"}}\n- ONE\n- TWO'
    assert [each["role"] for each in model.requests[-1].body["messages"]] == [
        "user",
        "assistant",
        "user",
    ]
    assert SECRET.encode() not in exported + service.stored_bytes()
    assert formats.load(exported).format == "dify"


def test_javascript_runs_where_the_sandbox_has_node_and_is_refused_elsewhere(service, admin):
    code, settings = "function main({n}) { return {twice: 2 * n} }", {"code_language": "javascript"}
    app = DifyApp(n="number").code("f", code, {"twice": "number"}, settings=settings, n="start.n")

    flow_id = admin.add(app.end(twice="f.twice").file())

    problems = admin.get(f"/flows/{flow_id}/check")["problems"]

    if not service.workers and shutil.which("node", path="/usr/bin:/bin"):
        assert (problems, admin.run(flow_id, inputs={"n": 21})["outputs"]) == ([], {"twice": 42})
    else:
        assert [(each["code"], each["node"]) for each in problems] == [("missing_program", "f")]
        assert admin.start(flow_id, inputs={"n": 21}, expect=422)["problems"] == problems


def test_a_code_node_is_custom_code(admin):
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})

    assert admin.upload(diary().file(), expect=403)["problems"][0]["node"] == "size"
    assert admin.run(admin.add(shouting().file()), "a")["outputs"] == {"loud": "A"}
