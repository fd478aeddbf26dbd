"""Langflow's agent flows, unchanged, through the real service."""

import json

import pytest

from tests.support import oracle, outside, releases
from tests.support.deployments import in_containers
from tests.support.langflow import agent_with, prompt, reply
from tests.support.mcp_server import McpServer
from tests.support.model_server import Reply
from tests.support.service import users_flow
from tests.support.web import Site

pytestmark = in_containers

FLOWS = {
    "1.13": lambda: oracle.starter("Simple Agent"),
    "1.6": lambda: releases.starter("1.6", "Simple Agent"),
    "1.2": lambda: releases.starter("1.2", "Simple Agent"),
    "a user's": lambda: users_flow("langflow/langflow_flow.json").read_bytes(),
}


@pytest.fixture(scope="module")
def site():
    with Site(outside.app) as running:
        yield running


def results(request):
    return [each["content"] for each in request.body["messages"] if each["role"] == "tool"]


@pytest.mark.parametrize("which", FLOWS)
def test_an_agent_reads_a_page_does_a_sum_and_remembers(admin, model, site, which):
    flow_id = admin.add(FLOWS[which]())
    admin.use_model(model)
    admin.limit(egress_allow=[model.address, site.address])

    def use_tools(body):
        names = [tool["function"]["name"] for tool in body["tools"]]
        read, add = (
            next(name for name in names if name.endswith(end))
            for end in ("fetch_content", "evaluate_expression")
        )
        wanted = [(read, {"urls": [f"{site.url}/page/sun"]}), (add, {"expression": "6 * 7"})]
        return Reply("One moment.", calls=wanted)

    model.script(use_tools, Reply("It is 42."))
    body = {"input_value": "How much?", "session_id": "s"}
    with admin.stream("POST", f"/run/{flow_id}?stream=true", json=body) as response:
        events = [json.loads(line) for line in response.iter_lines() if line]

    assert events[-1]["event"] == "end", events[-1]
    page, total = results(model.requests[-1])
    assert (json.loads(page)[0]["text"], json.loads(total)) == ("It helps.", {"result": "42"})
    said = "One moment.\n\nIt is 42."
    assert "".join(each["data"]["chunk"] for each in events if each["event"] == "token") == said
    (output,) = events[-1]["data"]["result"]["outputs"][0]["outputs"]
    assert output["results"]["message"]["text"] == said

    answer = admin.post(f"/run/{flow_id}", body | {"input_value": "Sure?"})
    assert answer["outputs"][0]["outputs"][0]["messages"][0]["message"] == "You said: Sure?"
    remembered = [each["content"] for each in model.requests[-1].body["messages"][1:]]
    assert remembered == ["How much?", said, "Sure?"]


def mcp_node(flow, **values):
    node = flow.add("MCPTools")
    node.set(mcp_server={"name": "sums", "config": {}})
    for name, value in values.items():
        node.body["template"][name] = {"type": "str", "value": value, "show": True}
    return node


def in_tool_mode(node, *rows):
    node.body["outputs"] = [
        {"name": "component_as_tool", "method": "to_toolkit", "types": ["Tool"]}
    ]
    node.body["template"]["tools_metadata"] = {"type": "tools", "value": rows, "show": True}
    return node


def test_mcp_tools_stands_for_the_stored_server_of_its_name(admin, model):
    flow = oracle.export()
    rows = {"name": "plus", "tags": ["add"]}, {"name": "fail", "tags": ["fail"], "status": False}
    agent_with(flow, in_tool_mode(mcp_node(flow), *rows))
    reply(flow, mcp_node(flow, tool="add", a="20", b="3"))
    flow_id = admin.add(flow.to_bytes())
    admin.use_model(model)
    assert "sums" in admin.start(flow_id, "go", expect=422)["detail"]

    with McpServer() as server:
        admin.limit(egress_allow=[model.address, server.address])
        admin.post(
            "/tools/providers", {"name": "sums", "kind": "mcp", "settings": {"url": server.url}}
        )
        model.script(Reply(calls=[("plus", {"a": 40, "b": 2})]))
        run = admin.run(flow_id, "go")

    assert [tool["function"]["name"] for tool in model.requests[0].body["tools"]] == ["plus"]
    assert all(number in run["text"] for number in ("42", "23")), run


def test_mcp_tools_uses_the_server_that_the_file_describes(admin):
    flow = oracle.export()
    node = mcp_node(flow, tool="add", a="20", b="3")
    reply(flow, node)
    with McpServer() as server:
        admin.limit(egress_allow=[server.address])
        config = {"url": server.url, "headers": {"X-Key": "typed-secret"}}
        node.set(mcp_server={"name": "sums", "config": config})
        flow_id = admin.add(flow.to_bytes())
        assert "23" in admin.run(flow_id, "")["text"]

    assert "typed-secret" not in json.dumps(admin.get(f"/flows/{flow_id}/export"))


def test_an_image_reaches_the_agent_as_langflows_clients_give_it(admin, model):
    flow_id = admin.add(FLOWS["1.13"]())
    admin.use_model(model)
    admin.post(f"/run/{flow_id}", {"input_value": "?", "tweaks": {"files": "data:image/png,x"}})

    parts = model.requests[-1].body["messages"][-1]["content"]
    assert parts[-1]["image_url"]["url"] == "data:image/png;base64,eA=="
    admin.post(f"/run/{flow_id}", {"tweaks": {"Chat Input": {"files": "nope/a.png"}}}, expect=404)


def test_run_flow_runs_a_stored_flow_as_a_node_and_as_a_tool(admin, model):
    inner = oracle.export("Echo")
    said = reply(inner, prompt(inner, "<{text}>", text=inner.add("ChatInput", id="In")))
    admin.add(inner.to_bytes())

    def run_flow(text, **field):
        node = flow.add("RunFlow")
        node.set(flow_name_selected="Echo")
        node.body["template"]["In~input_value"] = {
            "type": "str",
            "value": text,
            "show": True,
            **field,
        }
        node.body["template"]["In~sender"] = {"type": "str", "value": "User", "show": True}
        return node

    flow = oracle.export()
    agent_with(flow, in_tool_mode(run_flow("", tool_mode=True)))
    plain = run_flow("fixed")
    made = {"name": f"{said.id}~message", "method": "_resolve_flow_output__x__message", "types": []}
    plain.body["outputs"] = [made]
    reply(flow, plain)
    admin.use_model(model)
    model.script(Reply(calls=[("Echo_tool", {"input_value": "asked"})]))
    run = admin.run(admin.add(flow.to_bytes()), "go")

    assert sorted(run["outputs"].values()) == ["<fixed>", "You said: <asked>"], run
