"""Walks every route that the server declares, so that a new one cannot be left unguarded."""

import re

import pytest

from tests.support.service import Client

CODED = "nodes: {ask: {use: chat_input}, code: {use: python, code: 'def main(): pass'}}"
OPEN = {
    "GET /health",
    "GET /.well-known/oauth-protected-resource{path}",
    "GET /health/ready",
    "GET /health_check",
    "POST /api/v1/login",
    *(f"GET /api/v1/oidc{step}" for step in ("", "/start", "/callback")),
    *(f"{method} /api/v1/session" for method in ("GET", "POST", "DELETE")),
    "POST /api/v1/invitations/accept",
    "GET /api/v1/tools/oauth/callback",
}

# With nothing to GET, checking its credential makes no request.
TOOLS = {
    "name": "tools",
    "kind": "openapi",
    "settings": {"base_url": "https://a.example"},
    "document": {"openapi": "3.1.0", "paths": {"/a": {"post": {}}}},
    "credential": {"secret": {"type": "bearer", "token": "a"}},
}

# Who may call what, written apart from the code. The first pattern that matches counts.
ALLOWED = [
    (r"GET /(whoami|provider-kinds)", "runner member admin operator"),
    (
        r"\w+ /(run/|runs|logout|password|flows/{flow_id}/(messages|interface))|GET /flows/$",
        "runner member admin",
    ),
    (r"\w+ /(build|webhook|files|monitor/messages|api/v2/workflows)", "runner member admin"),
    (r"GET /(version|config|users/whoami)", "runner member admin"),
    (r"\w+ /(api_key|monitor/builds)", "member admin"),
    (r"GET ~/flows|POST ~/flows/{flow_id}/", "runner member admin"),
    (r"\w+ ~/flows", "member admin"),
    (r"\w+ /agents", "runner member admin"),
    (r"\w+ /mcp(/project/{project_id})?/(streamable|sse)", "runner member admin"),
    (r"\w+ /mcp/project", "member admin"),
    (r"\w+ (/v1)?/responses|\w+ /v1/(models|chat/)", "runner member admin"),
    (r"\w+ /v1/", ""),  # Only a key that names a flow.
    (r"\w+ /flows/|GET /(variables/|providers)$", "member admin"),
    (r"POST /providers/{provider_id}/test", "member admin"),
    (r"\w+ /projects", "member admin"),
    (r"GET /components|\w+ /mcp/builder", "member admin"),
    (r"\w+ /knowledge", "member admin"),
    (r"\w+ /api/v2/files", "member admin"),
    (r"GET /all$|POST /(validate/code|custom_component)", "member admin"),
    (
        r"GET /(tools|packages|bindings)|POST /tools/providers/{tool_provider}/(test|call)",
        "member admin",
    ),
    (r"\w+ /(variables|providers|tools|packages|bindings)", "admin"),
    (r"GET /tenants/{tenant_id}$", "admin operator"),
    (r"\w+ /tenants/{tenant_id}/(keys|users|policy|code|audit|retention|usage)", "admin operator"),
    (r"GET /tenants/{tenant_id}/loans", "admin operator"),
    (r"\w+ /(tenants|lent-providers|policy|usage|audit|catalog|workers|metrics)", "operator"),
]

# Bodies that pass validation, so that a request gets as far as looking its ids up.
BODIES = {
    "POST /v1/chat/completions": {"model": "{flow_id}", "messages": [{"role": "user"}]},
    "POST /v1/responses": {"model": "{flow_id}", "input": "a"},
    "PATCH /mcp/project/{project_id}": {"settings": []},
    "POST /agents/chat/completions": {"agent_id": "{flow_id}"},
    "POST /v1/conversations/{conversation_id}/name": {"user": "a", "name": "a"},
    "DELETE /v1/conversations/{conversation_id}": {"user": "a"},
    "POST /v1/form/human_input/{form_token}": {"user": "a"},
    "POST /runs": {"flow_id": "{flow_id}"},
    "POST /tools/providers/{tool_provider}/call": {"tool": "a"},
    "POST /tools/providers/{tool_provider}/credentials": {"secret": {}},
    "POST /flows/{flow_id}/edit": {"base_version": 1, "operations": []},
    "POST /api/v2/workflows": {"flow_id": "{flow_id}"},
    "POST /api/v2/workflows/stop": {"job_id": "{run_id}"},
    "POST /api/v2/workflows/{run_id}/resume": {"request_id": "a"},
    "POST /api/v2/files/batch/": ["{file_id}"],
    "DELETE /api/v2/files/batch/": ["{file_id}"],
    "POST ~/flows/{flow_id}/run": {"input_value": "a"},
    "POST ~/flows/{flow_id}/stream": {"input_value": "a"},
    "POST /flows/download/": ["{flow_id}"],
    "PATCH /tenants/{tenant_id}/users/{user_id}": {"role": "admin"},
}


@pytest.fixture(scope="module")
def routes(service):
    paths = service.operator.get("/openapi.json")["paths"]
    return [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]


@pytest.fixture(scope="module")
def guarded(routes):
    """`~` marks the routes of `lfx serve`, which repeat some of our paths at the root."""
    closed = (route for route in routes if route not in OPEN)
    return [route.replace(" /flows", " ~/flows").replace(" /api/v1", " ") for route in closed]


def furnish(admin):
    """One of each thing that a path can name."""
    admin.limit(public_web=False)  # No address in a request may lead off this machine.
    base, flow_id = f"/tenants/{admin.tenant_id}", admin.add(CODED)
    run_id = admin.run(flow_id)["id"]
    knowledge = admin.post("/knowledge", {"name": "a", "embedding": {"kind": "none"}})["id"]
    document = admin.post(f"/knowledge/{knowledge}/documents", files={"file": ("a.txt", b"a")})
    return {
        "base": knowledge,
        "document_id": document["id"],
        "tenant_id": admin.tenant_id,
        "flow_id": flow_id,
        "project_id": admin.post("/projects/", {"name": "a"})["id"],
        "version": "1",
        "node": "ask",
        "component": "none",
        "run_id": run_id,
        "response_id": f"resp_{run_id}",
        "form_token": f"{run_id}.0",
        "conversation_id": admin.post(f"/agents/{flow_id}/sessions?user_id=a")["data"]["id"],
        "file_id": admin.add_file("a.txt", b"a")["id"],
        "file_name": "a.txt",
        "session_id": "s",
        "key_id": admin.colleague("runner").key_id,
        "user_id": admin.post(f"{base}/users", {"email": "a@example.com", "role": "member"})["id"],
        "tool_provider": admin.post("/tools/providers", TOOLS)["id"],
        "credential": "default",
        "digest": admin.get(f"{base}/code")[0]["digest"],
        "variable_id": admin.post("/variables/", {"name": "A", "value": "a"})["id"],
        "provider_id": admin.post("/providers", {"name": "a", "base_url": "https://a.example"})[
            "id"
        ],
    }


def call(client, route, ids):
    method, path = route.format(**ids).split()
    if path.startswith(("/metrics", "/api/", "/v1/", "~")):
        path = client.service.address + path.removeprefix("~")
    body = BODIES.get(route, {})
    if method in ("PUT", "POST") and route.endswith("{flow_id}"):
        body = {"flowpen": 1, "nodes": {}}
    text = re.sub(r"{(\w+)}", lambda name: ids[name[1]], str(body).replace("'", '"'))
    headers = {"x-api-key": client.key, "content-type": "application/json"}
    query = {"session_id": "s", "user": "a", "name": "a"}
    return client.service.http.request(method, path, content=text, headers=headers, params=query)


def test_only_health_and_signing_in_are_open(service, admin, routes, guarded):
    ids = furnish(admin)

    assert set(routes) >= OPEN
    for key in "", "fp-not-a-key":
        for route in [*guarded, "GET /openapi.json", "GET /no/such/path"]:
            assert call(Client(service, key), route, ids).status_code == 401, route


@pytest.mark.parametrize("role", ["runner", "member", "admin", "operator"])
def test_each_role_reaches_its_routes_and_no_others(service, admin, guarded, role):
    client = service.operator if role == "operator" else admin.colleague(role)
    # With ids of things that are not there, an allowed call changes nothing that a later one needs.
    ids = dict.fromkeys(furnish(admin), "1") | {"tenant_id": admin.tenant_id}

    for route in sorted(guarded, key=lambda route: route == "DELETE /tenants/{tenant_id}"):
        allowed = next(roles for pattern, roles in ALLOWED if re.match(pattern, route))
        answer = call(client, route, ids)
        is_refused = answer.status_code == 403 and "session" not in answer.text
        assert answer.status_code < 500, route
        assert is_refused == (role not in allowed.split()), f"{route}: {answer.text}"


def test_another_tenants_ids_are_not_found(service, admin, guarded):
    theirs, stranger = furnish(admin), service.tenant()
    with_app = (third := service.tenant()).colleague("runner", flow_id=third.add(CODED))
    before = admin.get(f"/tenants/{admin.tenant_id}/audit")

    for route in guarded:
        if "/lent-providers" in route:
            continue  # No tenant owns them.
        if route == "PUT /projects/{project_id}":
            continue  # It makes a project of the caller's own.
        if route.endswith("/session/{session_id}"):
            continue  # Every tenant may have a session of that name.
        if route.endswith(("}/stop", "/agents/{flow_id}/upload", "/upload/{flow_id}")):
            continue  # Dify's answer is always the same, and an upload needs a form.
        if "{" in route or route in BODIES:
            caller = with_app if " /v1/" in route else stranger
            assert call(caller, route, theirs).status_code == 404, route
        if route.count("{") > 1 and "{tenant_id}" in route and "/loans" not in route:
            in_own_tenant = theirs | {"tenant_id": stranger.tenant_id}
            assert call(stranger, route, in_own_tenant).status_code == 404, route

    assert admin.get(f"/tenants/{admin.tenant_id}/audit") == before
    for path in "/flows/", "/runs", "/variables/", "/providers", stranger.files:
        assert stranger.get(path) == []


def test_a_body_cannot_name_its_owner_or_carry_a_flow(service, admin):
    victim = service.tenant()
    owner = {"tenant_id": victim.tenant_id, "user_id": victim.key_id}
    flow = admin.post("/flows/", {"data": {"nodes": [], "edges": []}, "id": "chosen", **owner})

    admin.patch(f"/flows/{flow['id']}", owner)
    admin.post("/variables/", {"name": "A", "value": "a", **owner}, expect=422)
    admin.start(flow["id"], data={"nodes": []}, expect=422)

    assert (flow["id"] != "chosen", victim.get("/flows/")) == (True, [])


def test_other_sites_get_no_leave_to_call(admin):
    origin = {"origin": "https://elsewhere.example", "access-control-request-method": "POST"}

    for answer in (
        admin.request("GET", "/flows/", headers=origin),
        admin.service.http.options("/flows/", headers=origin),
    ):
        assert not [
            name for name in answer.headers if name.startswith(("access-control", "set-cookie"))
        ]
