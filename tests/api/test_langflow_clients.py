"""Langflow's own clients, unchanged, against our server."""

import io
import json

import pytest

from tests.api.test_accounts import PASSWORD, join
from tests.support import clients, oracle
from tests.support.deployments import on_one_machine
from tests.support.langflow_flows import echo
from tests.support.lfx_clients import lfx_for
from tests.support.model_server import Reply
from tests.support.service import EXAMPLES

pytestmark = on_one_machine

SPEC = """
name: Built
nodes:
  A: ChatInput
  B: Prompt Template
  C: ChatOutput
edges:
  A.message -> B.said
  B.prompt -> C.input_value
config:
  B.template: Heard {said}
"""
AGENT = """
nodes:
  A: ChatInput
  B: Agent
  T: CalculatorComponent
  C: ChatOutput
edges:
  A.message -> B.input_value
  T.component_as_tool -> B.tools
  B.response -> C.input_value
"""


@pytest.fixture
def lfx(admin):
    oracle.require()
    with lfx_for(admin) as commands:
        yield commands


def test_the_sdk_manages_runs_and_streams_flows(admin):
    sdk, file = clients.langflow_sdk(), echo()
    with sdk.Client(admin.service.address, admin.key) as client:
        project = client.create_project(sdk.ProjectCreate(name="Support"))
        flow = client.create_flow(sdk.FlowCreate(name="Echo", folder_id=project.id))
        client.update_flow(flow.id, sdk.FlowUpdate(data=file["data"], endpoint_name="echo"))

        assert client.run("echo", "hi").first_text_output() == "Heard: hi"
        chunks = list(client.stream(flow.id, "hi"))
        assert "".join(chunk.text for chunk in chunks if chunk.is_token) == "Heard: hi"
        assert chunks[-1].final_response().first_text_output() == "Heard: hi"

        relabelled, is_new = client.upsert_flow(flow.id, sdk.FlowCreate(name="Renamed"))
        assert (relabelled.data, is_new) == (file["data"], False)
        assert client.get_project(project.id).flows == client.list_flows(get_all=True)
        assert list(client.download_project(project.id)) == ["Renamed.json"]

        archive = admin.request("GET", f"/projects/download/{project.id}").content
        client.delete_project(project.id)
        with pytest.raises(sdk.LangflowNotFoundError):
            client.get_flow(flow.id)
        assert [each.name for each in client.upload_project(archive)] == ["Renamed"]
        assert client.run(flow.id, "back").first_text_output() == "Heard: back"


def test_langflow_client_runs_a_flow_on_a_file_that_it_uploaded(admin):
    export = oracle.export()
    read = export.add("File", id="read")
    export.connect(read, export.add("ChatOutput"), "input_value", output="message")
    options = {"base_url": admin.service.address, "api_key": admin.key}
    client = clients.langflow_client().LangflowClient(options)
    flow = client.flow(admin.add(export.to_bytes()))

    first = flow.upload_file(io.BytesIO(b"for the flow"), filename="a.txt").file_path
    second = client.files.upload(io.BytesIO(b"for the tenant"), filename="b.txt").path

    assert flow.tweak("read", {"path": [first]}).run("").chat_output_text() == "for the flow"
    events = list(flow.tweak("read", {"path": [second]}).stream(""))
    assert events[-2]["data"]["text"] == "for the tenant"


def test_lfx_pushes_and_pulls_flows_under_their_own_ids(admin, lfx, tmp_path):
    (tmp_path / "flows").mkdir()
    (path := tmp_path / "flows/Echo.json").write_text(json.dumps(file := echo()))
    admin.add(EXAMPLES / "01-hello.yaml")

    assert "1 created" in lfx.command(tmp_path, "push", "--project", "Support")
    lfx.command(tmp_path, "pull")
    assert json.loads(path.read_text())["id"] == file["id"]
    assert "1 synced" in lfx.command(tmp_path, "status", str(path))

    for each in path.parent.iterdir():
        each.write_text(each.read_text().replace("Heard:", "Now:").replace("You said:", "Now:"))
    assert "2 updated" in lfx.command(tmp_path, "push")
    assert [admin.run(each, "hi")["text"] for each in (file["id"], "hello")] == ["Now: hi"] * 2


def test_lfx_mcp_signs_in_builds_a_flow_and_runs_it(admin, lfx):
    join(admin, email := f"{admin.tenant_id}@example.com", "member")
    assert lfx.tool("login", username=email, password=PASSWORD)["status"] == "authenticated"

    built = lfx.tool("create_flow_from_spec", spec=SPEC)
    answer = lfx.tool("run_flow", flow_id=built["id"], input_value="hi")
    builds = lfx.tool("get_build_results", flow_id=built["id"])["builds"]

    assert answer["outputs"][0]["outputs"][0]["results"]["message"]["text"] == "Heard hi"
    assert builds[built["node_id_map"]["C"]]["output_message"] == "Heard hi"
    lfx.tool("use_starter_project", starter_name="Hello")
    assert [flow["name"] for flow in lfx.tool("list_flows")] == ["Built", "Hello"]
    assert admin.run("hello", "hi")["text"] == "You said: hi"


def test_lfx_mcp_gives_an_agent_a_tool_from_the_catalog(admin, lfx, model):
    admin.use_model(model)
    flow_id = lfx.tool("create_flow_from_spec", spec=AGENT, validate=False)["id"]
    model.script(Reply(calls=[("evaluate_expression", {"expression": "6 * 7"})]), Reply("Done"))

    assert admin.run(flow_id, "Six sevens?")["text"] == "Done"
    assert "42" in model.requests[-1].body["messages"][-1]["content"]
