"""What the API offers a chat window, a form and a timeline."""

from tests.support.deployments import on_one_machine
from tests.support.service import EXAMPLES, users_flow

pytestmark = on_one_machine

SECRETIVE = """
nodes:
  ask: {use: chat_input}
  sign: {use: text, with: {text: "{{ ask.message }} {{ vars.TOKEN }}"}}
  fail:
    use: python
    with: {given: "{{ sign.text }}"}
    code: "def main(given): raise ValueError('no')"
"""


def inputs_by_node(client, run):
    finished = [each.data for each in client.events(run["id"]) if each.name == "node.finished"]
    return {each["node"]: each["inputs"] for each in finished if "inputs" in each}


def test_only_a_traced_run_shows_inputs_and_never_a_secret_or_to_a_runner(admin):
    admin.post("/variables/", {"name": "TOKEN", "value": "a-long-secret"})
    flow_id, runner = admin.add(SECRETIVE), admin.colleague("runner")

    traced = admin.start(flow_id, "hi", trace=True)

    assert inputs_by_node(admin, traced) == {
        "ask": {"text": "hi"},
        "sign": {"text": "hi ********"},
        "fail": {"values": {"given": "hi ********"}},
    }
    assert admin.get(f"/runs/{traced['id']}/inputs") == {"ask": "hi"}
    assert inputs_by_node(admin, admin.start(flow_id, "hi")) == {}
    assert inputs_by_node(runner, runner.start(flow_id, "hi", trace=True)) == {}
    runner.get(f"/runs/{traced['id']}/inputs", expect=404)
    runner.start(flow_id, "hi", cite=True, expect=403)


def test_a_runner_learns_what_a_flow_takes(admin):
    runner = admin.colleague("runner")

    def interface(path):
        return runner.get(f"/flows/{admin.add(path)}/interface")

    form = interface(EXAMPLES / "10-refund.yaml")
    canvas = interface(users_flow("ragflow/new_web_search_assistant.json"))
    app = interface(users_flow("dify/user_simple_kimi.yml"))

    assert (form["is_chat"], [each["title"] for each in form["inputs"]]) == (
        False,
        ["Amount in euros"],
    )
    assert canvas["is_chat"] and canvas["opener"].startswith("Hi!")
    assert app["is_chat"] and [each["name"] for each in app["attachments"]] == ["sys.files"]
