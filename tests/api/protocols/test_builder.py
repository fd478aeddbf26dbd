"""An assistant builds flows with the official MCP client. Scaled out, two APIs take turns."""

import json
import subprocess

from mcp import Client, StdioServerParameters

from tests.support.deployments import on_one_machine
from tests.support.editing import add, connect
from tests.support.mcp_client import connected
from tests.support.servers import until
from tests.support.service import FLOWPEN, PATIENCE_S, environment

ECHO = """
nodes:
  ask: {use: chat_input}
  say: {use: reply, with: {text: "You said {{ ask.message }}"}}
"""


class Assistant:
    """Remembers its flow and the last version that it saw, as a model does."""

    def __init__(self, client):
        self.client, self.flow_id, self.version = client, None, None

    async def ask(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert len(result.content[0].text) < 16_000
        answer = json.loads(result.content[0].text)
        self.flow_id, self.version = (
            answer.get("flow_id", self.flow_id),
            answer.get("version", self.version),
        )
        return answer

    async def edit(self, tool, **arguments):
        return await self.ask(tool, flow_id=self.flow_id, base_version=self.version, **arguments)

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


async def test_a_retrieval_flow_is_built_from_nothing_and_run(admin, model):
    admin.use_model(model, default_model="small")
    admin.post("/knowledge", {"name": "handbook", "embedding": {"kind": "none"}})
    admin.post("/knowledge/handbook/documents", files={"file": ("a.txt", b"Leave lasts 16 weeks.")})
    until(lambda: admin.get("/knowledge/handbook")["documents"].get("ready"))

    async with connected(admin.colleague("member"), path="/mcp/builder") as client:
        me = Assistant(client)
        found = await me.ask("search_components", query="knowledge base retrieval")
        kind = found["components"][0].partition(":")[0]
        assert "required" in (await me.ask("describe_component", type=kind))["fields"]["bases"]
        bases = [each["name"] for each in (await me.ask("list_available"))["knowledge_bases"]]

        await me.ask("create_flow", name="Handbook")
        (find,) = (await me.edit("add_node", type=kind, fields={"bases": bases}))["added"]
        assert "'query' is required" in await me.error("run_flow", flow_id=me.flow_id)
        await me.edit("add_node", type="chat_input", id="ask")
        await me.edit("connect_nodes", source="ask", target=find, field="query")
        tried = await me.ask(
            "run_node", flow_id=me.flow_id, node=find, inputs={"ask.message": "leave"}
        )
        assert "16 weeks" in tried["outputs"]["text"]

        rest = [add("model"), add("reply"), connect("model.text", "reply.text")]
        await me.edit("edit_flow", operations=rest)
        await me.edit("configure_node", node="model", fields={"prompt": f"{{{{ {find}.text }}}}"})
        assert (await me.ask("validate_flow", flow_id=me.flow_id))["runnable"]
        run = await me.ask("run_flow", flow_id=me.flow_id, text="How long is leave?")
        steps = (await me.ask("get_run", run_id=run["run_id"]))["nodes"]

    assert run["text"].startswith("You said: [1]")
    assert "16 weeks" in run["text"]
    assert [each["node"] for each in steps] == ["ask", find, "model", "reply"]


async def test_errors_say_what_would_be_valid_and_a_colleagues_edit_is_never_overwritten(admin):
    async with connected(admin, "handshake", "/mcp/builder") as client:
        me = Assistant(client)
        misspelt = ECHO.replace("ask.message", "ask.text")
        assert "choose from: message" in await me.error("create_flow", name="Echo", spec=misspelt)
        misspelt = ECHO.replace("use:", "type:")
        assert "it takes: use, with" in await me.error("create_flow", name="Echo", spec=misspelt)
        await me.ask("create_flow", name="Echo", spec=ECHO)
        mine = {"flow_id": me.flow_id, "base_version": 1}

        assert "did you mean 'say'?" in await me.error("remove_node", **mine, node="sya")
        assert "takes: ask.message" in await me.error("run_node", flow_id=me.flow_id, node="say")
        admin.post(f"/flows/{me.flow_id}/edit", {"base_version": 1, "operations": [add("text")]})
        for tool, more in ("remove_node", {"node": "say"}), ("delete_flow", {}):
            assert "at version 2, not 1" in await me.error(tool, **mine, **more)

        await me.ask("duplicate_flow", flow_id=me.flow_id)
        await me.edit("disconnect_nodes", source="ask", target="say")
        await me.edit("remove_node", node="text")
        await me.edit("set_flow", name="Copy")
        assert "text: You said\n" in (await me.ask("export_flow", flow_id=me.flow_id))["text"]
        copy = admin.patch(f"/flows/{me.flow_id}", {"locked": True})
        locked = {"flow_id": me.flow_id, "base_version": copy["version"]}
        assert "is locked" in await me.error("delete_flow", **locked)
        admin.patch(f"/flows/{me.flow_id}", {"locked": False})
        await me.edit("delete_flow")
        assert [each["name"] for each in (await me.ask("list_flows"))["flows"]] == ["Echo"]


@on_one_machine
async def test_a_failure_and_a_pause_are_told_with_what_to_do(admin):
    code = "def main(a):\n    print('dividing')\n    return {'b': 1 / 0}"
    nodes = {"ask": {"use": "ask", "with": {"message": "Sure?", "actions": {"yes": "Yes"}}}}
    nodes["divide"] = {"use": "python", "code": code, "with": {"a": "{{ ask.action }}"}}
    async with connected(admin, "sse", "/mcp/builder") as client:
        me = Assistant(client)
        await me.ask("create_flow", name="Divide", spec={"nodes": nodes})

        run = await me.ask("run_flow", flow_id=me.flow_id)
        assert (run["status"], run["waits_for"]["actions"]) == ("paused", {"yes": "Yes"})
        assert "ZeroDivisionError" in await me.error("resume_run", run_id=run["run_id"])
        steps = (await me.ask("get_run", run_id=run["run_id"]))["nodes"]

    assert [(each["node"], each["status"]) for each in steps] == [
        ("ask", "succeeded"),
        ("divide", "failed"),
    ]


@on_one_machine
async def test_a_large_flow_is_read_in_short_parts(admin):
    nodes = {f"n{at}": {"use": "text", "with": {"text": "a" * 5_000}} for at in range(100)}
    flow_id = admin.add(json.dumps({"flowpen": 1, "nodes": nodes}).encode())
    async with connected(admin, path="/mcp/builder") as client:
        me, ids, part = Assistant(client), [], {"next_offset": 0}
        while "next_offset" in part:
            part = await me.ask("get_flow", flow_id=flow_id, offset=part["next_offset"])
            ids += [node["id"] for node in part["nodes"]]

    assert ids == list(nodes)


@on_one_machine
async def test_the_command_serves_the_same_tools_over_stdio(service, admin, tmp_path):
    settings = environment(tmp_path, URL=service.address, KEY=admin.key)
    command = StdioServerParameters(command=FLOWPEN[0], args=[*FLOWPEN[1:], "mcp"], env=settings)
    notes = []

    async def note(progress, total, message):
        notes.append(message)

    async with Client(command) as client:
        me = Assistant(client)
        assert "create_flow" in client.instructions
        assert "edit_flow" in [tool.name for tool in (await client.list_tools()).tools]
        await me.ask("create_flow", name="Echo", spec=ECHO)
        result = await client.call_tool(
            "run_flow", {"flow_id": me.flow_id, "text": "hi"}, None, note
        )
        assert "no tool 'fly'" in await me.error("fly")

    assert result.structured_content["text"] == "You said hi"
    assert "say: succeeded" in notes

    settings["FLOWPEN_KEY"] = admin.colleague("runner").key
    refused = subprocess.run(
        [*FLOWPEN, "mcp"], env=settings, input=b"", capture_output=True, timeout=PATIENCE_S
    )
    assert (refused.returncode, refused.stdout, b"answered 403" in refused.stderr) == (1, b"", True)
