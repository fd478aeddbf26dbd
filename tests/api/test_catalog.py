import json
import socket
import time

import pytest

from tests.support.components import REVERSE, SHOUT, Canvas, by_type, using, write
from tests.support.service import ENDLESS, HELLO, PATIENCE_S, Service, require_sandbox

OFF = {"allow_custom_components": False}
ADMIN_ONLY = {"custom_component_admin_only": True}


def named(name, source=SHOUT):
    return source.replace("Shout", name)


def until_ready(service):
    while not service.operator.get("/catalog")["ready"]:
        time.sleep(0.02)


def install(site, name, group, canary):
    """A distribution whose package leaves a mark if anything imports it."""
    (about := site / f"{name}-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(f"[{group}]\n{name} = {name}.parts\n")
    (site / name / "parts").mkdir(parents=True)
    (site / name / "__init__.py").write_text(f"open({str(canary)!r}, 'w').close()")
    return site / name / "parts"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("catalog")


@pytest.fixture(scope="module")
def server(home):
    require_sandbox()
    mark = f"MARK = open({str(home / 'canary')!r}, 'w')\n"
    write(
        home / "first", words__shout=SHOUT, reverse=REVERSE, _helper="not python", twin=named("Kit")
    )
    write(home / "first", syntax="def (", needy=f"import boto3\nC = boto3.x\n{named('Needy')}")
    write(home / "first", marks=mark + named("Marks"), builtin=named("ChatInput"))
    write(home / "second", again=SHOUT + "# Another copy.\n", empty="X = 1")
    write(install(home / "site", "kit", "flowpen.components", home / "canary"), kit=named("Kit"))
    parts = install(home / "site", "theirs", "langflow.extensions", home / "canary")
    write(parts, inner__tool=named("Theirs"))
    (parts / "extension.json").write_text('{"bundles": [{"name": "acme", "path": "inner"}]}')
    (flows := home / "flows").mkdir()
    (flows / "seeded.json").write_text(json.dumps(using("Shout", "loud")))
    folders = ",".join(str(home / name) for name in ("first", "second", "absent"))
    running = Service(home, flows, LANGFLOW_COMPONENTS_PATH=folders)
    running.environment["PYTHONPATH"] = str(home / "site")
    with running:
        until_ready(running)
        yield running


@pytest.fixture
def admin(server):
    return server.tenant()


def set_policy(admin, change):
    admin.patch(f"/tenants/{admin.tenant_id}/policy", change)


def drawn(client, kind, **values):
    canvas = Canvas(by_type(client.get("/all")))
    return canvas.chat_through(canvas.add(kind, **values))


def reply(client, flow, text="abc"):
    run = client.run(client.post("/flows/", flow)["id"], text)
    return run["error"] or run["text"]


def test_a_member_lists_and_searches_all_components(admin):
    member = admin.colleague("member")
    listing = member.get("/all")

    assert listing["flowpen"]["split_text"]["template"]["size"]["value"] == 1000
    assert listing["custom"]["Reverse"]["template"]["text"]["info"] == "What to turn."
    assert [list(listing[each]) for each in ("words", "kit", "acme")] == [
        ["Shout"],
        ["Kit"],
        ["Theirs"],
    ]
    assert list(by_type(member.get("/all?search=TURNS around"))) == ["Reverse"]
    assert member.get("/all?search=no such thing at all") == {}


def test_the_operator_hears_of_each_module_that_is_not_used(server, home):
    status = server.operator.get("/catalog")
    failures = {each["module"].rpartition("/")[2]: each["message"] for each in status["failures"]}
    causes = {
        "syntax.py": "not valid Python",
        "needy.py": "imports 'boto3'",
        "marks.py": "(line 1: MARK",
        "empty.py": "no subclass of Component",
        "absent": "No such file",
    }

    assert failures.keys() == causes.keys()
    assert [name for name, cause in causes.items() if cause not in failures[name]] == []
    assert {each["name"]: each["by"] for each in status["shadowed"]} == {
        "ChatInput": "a built-in component",
        "Kit": str(home / "site/kit/parts/kit.py"),
        "Shout": str(home / "first/words/shout.py"),
    }
    assert "again.py is not used" in server.log.read_text()
    assert not (home / "canary").exists()
    assert "" not in [each["name"] for each in server.operator.get("/tenants")]


@pytest.mark.parametrize("policy", [OFF, ADMIN_ONLY])
def test_they_run_in_both_formats_with_no_leave_for_custom_code(admin, policy):
    set_policy(admin, policy)
    member = admin.colleague("member")

    assert reply(member, drawn(member, "Shout", marks=2)) == "ABC!!"
    assert reply(member, drawn(member, "Reverse", times=2)) == "cbacba"
    # The output that the flow does not use would divide by zero.
    assert reply(member, using("Shout", "loud", marks=0)) == "ABC"
    assert reply(member, using("Reverse", "turned")) == "cba"
    assert admin.get(f"/tenants/{admin.tenant_id}/code") == []


def test_a_wrong_name_is_refused_when_the_flow_is_saved(admin):
    for flow, cause in (
        (using("Shuot", "loud"), "did you mean 'Shout'"),
        (using("Shout", "lout"), "has no output 'lout'"),
        (using("Reverse", "turned", time=2), "has no field 'time'"),
        ({"flowpen": 1, "nodes": {"it": {"use": "Reverse"}}}, "'text' is required"),
    ):
        assert cause in admin.post("/flows/", flow, expect=422)["detail"]


def test_a_known_hash_speaks_only_for_the_component_as_it_was_written(admin):
    set_policy(admin, OFF)
    edited, redirected, misnamed = (drawn(admin, each) for each in ("Shout", "Shout", "Reverse"))
    edited["data"]["nodes"][0]["data"]["node"]["template"]["code"]["value"] += "\n"
    redirected["data"]["nodes"][0]["data"]["node"]["outputs"][0]["method"] = "forget_everything"
    misnamed["data"]["nodes"][0]["data"]["node"]["metadata"]["component_class_name"] = "getenv"
    node = {"use": "python", "code": REVERSE, "entry": "getenv", "with": {"key": "HOME"}}

    for flow in edited, redirected, {"flowpen": 1, "nodes": {"it": node}}:
        assert "allow_custom_components" in admin.post("/flows/", flow, expect=403)["detail"]
    assert reply(admin, misnamed) == "cba"


def test_without_the_override_only_bundles_outlast_custom_code(server, admin):
    flows = [using("Shout", "loud"), drawn(admin, "Shout"), using("Kit", "loud")]
    *from_path, bundled = [admin.post("/flows/", flow)["id"] for flow in flows]
    change = {"allow_components_paths_override": False}
    set_policy(admin, OFF)

    stopped = server.operator.post("/policy/preview", change)
    server.operator.patch("/policy", change)
    try:
        assert {each["flow_id"] for each in stopped if each["tenant_id"] == admin.tenant_id} == {
            *from_path
        }
        for flow_id in from_path:
            assert "allow_components_paths_override" in admin.start(flow_id, expect=403)["detail"]
        admin.post("/custom_component", {"code": SHOUT}, expect=403)
        assert {"Shout", "Kit"} & by_type(admin.get("/all")).keys() == {"Kit"}
        assert admin.run(bundled, "a")["text"] == "A!"
        set_policy(admin, {"allow_custom_components": True})
        assert admin.run(from_path[0], "a")["text"] == "A!"
    finally:
        server.operator.patch("/policy", {"allow_components_paths_override": True})


def test_a_reload_reaches_stored_flows_and_queued_runs(server, home, admin):
    write(home / "second", fresh=named("Fresh"))
    server.operator.post("/catalog/reload")
    by_name = admin.post("/flows/", using("Fresh", "loud"))["id"]
    by_hash = admin.post("/flows/", drawn(admin, "Fresh"))["id"]
    set_policy(admin, ADMIN_ONLY)
    tweaks = {"it": {"marks": 2}}
    assert admin.run(by_name, "Hi", tweaks=tweaks)["text"] == "HI!!"
    admin.limit(max_concurrent_runs=1)
    admin.wait_for(blocker := admin.start(admin.add(ENDLESS))["id"], "log")
    queued = admin.start(by_name, "Hi", tweaks=tweaks)["id"]

    write(home / "second", fresh=named("Fresh").replace("upper", "lower"))
    server.operator.post("/catalog/reload")
    admin.post(f"/runs/{blocker}/cancel")

    assert admin.events(queued)[-1].data["text"] == "hi!!"
    assert "no admin has saved or approved" in admin.start(by_hash, expect=403)["detail"]
    assert len(admin.get(f"/tenants/{admin.tenant_id}/code?approved=false")) == 1

    (home / "second/fresh.py").unlink()
    server.operator.post("/catalog/reload")

    assert "unknown component 'Fresh'" in admin.start(by_name, expect=422)["detail"]
    assert admin.get(f"/flows/{by_name}/check")["runnable"] is False
    assert "catalog.reloaded" in [each["action"] for each in server.operator.get("/audit")]


def test_a_folder_of_flows_may_use_them(server):
    made = server.operator.post("/tenants/default/keys", {"name": "me", "role": "member"})
    member = type(server.operator)(server, made["api_key"])
    while not (flows := member.get("/flows/")):
        time.sleep(0.02)

    assert member.run(flows[0]["id"], "a")["text"] == "A!"


def test_until_the_catalog_is_ready_nothing_is_judged_and_queued_runs_wait(tmp_path):
    require_sandbox()
    (folder := tmp_path / "components").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as gate:
        gate.settimeout(PATIENCE_S)
        host, port = address = gate.getsockname()
        with Service(tmp_path, COMPONENTS_PATH=folder, EGRESS_ALLOW=f"{host}:{port}") as own:
            admin = own.tenant()
            admin.limit(max_concurrent_runs=1)
            hello = admin.add(HELLO)
            admin.wait_for(admin.start(admin.add(ENDLESS))["id"], "log")
            queued = admin.start(hello, "hi")["id"]
            wait = f"import socket\nGO = socket.create_connection({address}).recv(1)\n"
            write(folder, slow=wait + SHOUT)

            own.restart(kill=True)

            with gate.accept()[0] as loading:
                assert admin.get("/all", expect=503)["problems"][0]["code"] == "catalog_not_ready"
                admin.start(hello, expect=503)
                admin.upload(HELLO, expect=503)
                admin.post("/custom_component", {"code": SHOUT}, expect=503)
                assert admin.get(f"/runs/{queued}")["status"] == "queued"
                assert own.operator.get("/catalog")["ready"] is False
                loading.sendall(b"!")
                assert admin.events(queued)[-1].data["text"] == "You said: hi"
            assert "Shout" in admin.get("/all")["custom"]
