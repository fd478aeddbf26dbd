"""MCP servers from a real sandbox. One story, since each sandbox takes a second to load the SDK."""

import json

import pytest

from tests.support.deployments import in_containers
from tests.support.mcp_server import OLD_FEATURES, STDIO_SERVER, McpServer
from tests.support.service import PATIENCE_S

pytestmark = [in_containers, pytest.mark.filterwarnings(OLD_FEATURES)]

STORED, USERS = "the-stored-token", "the-users-own-token"


def calling(tool, arguments=None):
    fields = json.dumps({"provider": "shop", "tool": tool, "arguments": arguments or {}})
    return (
        f"nodes: {{it: {{use: call_tool, with: {fields}}}}}\noutputs: {{it: '{{{{ it.text }}}}'}}"
    )


def test_headers_progress_cancelling_and_commands(service, admin):
    with McpServer() as server:
        admin.limit(egress_allow=[server.address])
        passes_headers(service, admin, server)
        ends_a_cancelled_session(admin, server)
    runs_a_command_as_custom_code(admin)


def passes_headers(service, admin, server):
    settings = {"url": server.url, "protocol": "handshake"}
    settings["pass_headers"] = ["X-Token", "Authorization"]
    credential = {"secret": {"type": "bearer", "token": STORED}}
    provider = {"name": "shop", "kind": "mcp", "settings": settings, "credential": credential}
    server.token = "another"
    assert "answered 401" in admin.post("/tools/providers", provider, expect=422)["detail"]
    server.token = STORED
    admin.post("/tools/providers", provider)

    headers = {"X-Token": USERS, "X-Other": "a", "Authorization": f"Bearer {admin.key}"}
    flow_id = admin.add(calling("header", {"name": "x-token"}))
    started = admin.post("/runs", {"flow_id": flow_id}, headers=headers)
    assert admin.events(started["id"])[-1].data["outputs"] == {"it": "********"}
    assert server.ended.wait(PATIENCE_S)
    called = [each.headers for each in server.seen if each.method == "tools/call"]
    assert [(each["x-token"], each.get("x-other")) for each in called] == [(USERS, None)]
    assert admin.key not in repr(server.seen)
    assert USERS.encode() not in service.stored_bytes()
    assert service.sql(f"SELECT tweaks FROM runs WHERE id = '{started['id']}'") == [(None,)]

    server.token = USERS
    tools = admin.get("/tools/providers/shop/tools", headers={"Authorization": f"Bearer {USERS}"})
    assert "add" in [tool["name"] for tool in tools]


def ends_a_cancelled_session(admin, server):
    server.reset()
    run_id = admin.start(admin.add(calling("wait")))["id"]
    assert admin.wait_for(run_id, "tool.progress").data["message"] in ("starting", "halfway")
    admin.post(f"/runs/{run_id}/cancel")
    assert server.cancelled.wait(PATIENCE_S)


def runs_a_command_as_custom_code(admin):
    settings = {"command": "python", "args": ["-c", STDIO_SERVER]}
    node = {"use": "mcp_command", "code": json.dumps(settings | {"env": {"KEY": ""}})}
    node["with"] = {"tool": "whoami", "env": {"KEY": "mine"}}
    document = {"flowpen": 1, "nodes": {"it": node}, "outputs": {"it": "{{ it.json.0.env }}"}}
    flow_id = admin.add(json.dumps(document).encode())
    assert admin.run(flow_id)["outputs"]["it"]["KEY"] == "mine"

    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
    admin.start(flow_id, expect=403)
    admin.post("/tools/providers", {"name": "a", "kind": "mcp", "settings": settings}, expect=403)
