import io
import json
import os
import zipfile

from tests.support.flows import flow_file
from tests.support.service import ENDLESS, HELLO

SECRET = "canary-77c1d9e04b"


def rows_that_mention(service, *ids):
    return [table for table, row in service.rows() if not set(ids).isdisjoint(row)]


def stored_bytes(admin):
    """Apart from the audit log, which stays when the rest is deleted."""
    query = f"SELECT sum(size) FROM audit_log WHERE tenant_id = '{admin.tenant_id}'"
    ((log_bytes,),) = admin.service.sql(query)
    return admin.get(f"/tenants/{admin.tenant_id}")["stored_bytes"] - (log_bytes or 0)


def test_the_audit_log_says_who_changed_policy_keys_secrets_and_code(admin):
    member = admin.colleague("member")
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": True})
    admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    member.add(ENDLESS)

    log = admin.get(f"/tenants/{admin.tenant_id}/audit")

    assert [(entry["actor"], entry["action"]) for entry in reversed(log)] == [
        ("operator", "tenant.created"),
        ("operator", "key.created"),
        ("admin", "key.created"),
        ("admin", "policy.changed"),
        ("admin", "variable.created"),
        ("member", "code.added"),
        ("member", "flow.saved"),
    ]
    assert SECRET not in json.dumps(log)
    assert admin.get(f"/tenants/{admin.tenant_id}/audit?before={log[1]['id']}&limit=2") == log[2:4]


def test_the_audit_log_takes_only_real_changes_and_keeps_them_a_year(service, admin):
    path = f"/tenants/{admin.tenant_id}"
    variable = admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    log = admin.get(f"{path}/audit")
    for changed in f"{path}/policy", f"/variables/{variable['id']}":
        admin.patch(changed, {})
    assert admin.get(f"{path}/audit") == log

    service.sql(f"UPDATE audit_log SET at = '2020-01-01 12:00:00' WHERE id = {log[-1]['id']}")
    admin.patch(f"{path}/retention", {"retention_days": 1e-9})

    assert admin.get(f"{path}/audit")[1:] == log[:-1]
    assert stored_bytes(admin) == 0


def test_suspending_a_tenant_ends_its_runs_and_shuts_out_its_keys(service, admin):
    run_id, path = admin.start(admin.add(ENDLESS))["id"], f"/tenants/{admin.tenant_id}"
    admin.wait_for(run_id, "log")

    service.operator.patch(path, {"suspended": True})
    assert admin.get("/flows/", expect=403)["problems"][0]["code"] == "tenant_suspended"
    service.operator.patch(path, {"suspended": False})

    assert admin.get(f"/runs/{run_id}")["status"] == "cancelled"


def test_an_export_holds_the_tenants_data_and_no_secret(service, admin):
    flow_id = admin.add(HELLO)
    run = admin.run(flow_id, "hi")
    admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    admin.post("/providers", {"name": "p", "base_url": "https://a.example", "api_key": SECRET})

    answer = service.operator.request("GET", f"/tenants/{admin.tenant_id}/export")

    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    lines = {
        name: list(map(json.loads, files[f"{name}.jsonl"].splitlines()))
        for name in ("runs", "messages", "events")
    }
    assert files[f"flows/{flow_id}/1.yaml"] == flow_file(HELLO)
    assert lines["runs"] == [run | {"inputs": {"ask": "hi"}}]
    assert [message["text"] for message in lines["messages"]] == ["hi", "You said: hi"]
    assert sum(len(line["events"]) for line in lines["events"]) == 6
    assert json.loads(files["tenant.json"])["variables"][0]["name"] == "TOKEN"
    assert SECRET.encode() not in b"".join(files.values())


def test_deleting_a_tenant_leaves_only_the_record_of_that(service, admin):
    flow_id = admin.add(HELLO)
    run_id = admin.run(flow_id, "hi")["id"]
    admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    admin.post(f"/tenants/{admin.tenant_id}/users", {"email": "a@example.com", "role": "member"})
    admin.wait_for(admin.start(admin.add(ENDLESS))["id"], "log")

    service.operator.request("DELETE", f"/tenants/{admin.tenant_id}")

    admin.get("/flows/", expect=401)
    assert rows_that_mention(service, admin.tenant_id, flow_id, run_id) == ["audit_log"]


def test_requests_past_the_rate_are_refused_for_that_tenant_alone(service, admin):
    admin.limit(max_requests_per_s=1)
    admin.upload(b" " * 10_000_000, expect=422)

    refused = admin.request("GET", "/flows/", expect=429)

    assert int(refused.headers["retry-after"]) > 1
    assert "max_requests_per_s" in refused.json()["detail"]
    assert service.tenant().get("/flows/") == []


def test_a_body_sent_in_chunks_counts_towards_the_rate(admin):
    admin.limit(max_requests_per_s=1)
    admin.post("/flows/", content=iter([b" " * 10_000] * 1_000), expect=422)

    admin.get("/flows/", expect=429)


def test_stored_bytes_are_limited_and_given_back(admin):
    admin.limit(max_stored_mb=1)
    flow_id = admin.add(HELLO)
    with_flow = stored_bytes(admin)
    admin.run(flow_id, "x" * 300_000, session_id="s")

    for refused in (
        admin.start(flow_id, "x" * 300_000, expect=413),
        admin.upload(f"# {os.urandom(200_000).hex()}\nnodes: {{}}", expect=413),
    ):
        assert refused["problems"][0]["code"] == "storage_limit"

    assert len(admin.get(f"/flows/{flow_id}/messages?session_id=s")) == 2
    admin.request("DELETE", f"/flows/{flow_id}/messages?session_id=s")
    admin.patch(f"/tenants/{admin.tenant_id}/retention", {"retention_days": 1e-9})
    assert stored_bytes(admin) == with_flow
    with_code = admin.add(ENDLESS)
    admin.run(flow_id, "x" * 300_000)
    for each in flow_id, with_code:
        admin.request("DELETE", f"/flows/{each}")
    assert stored_bytes(admin) == 0


def test_ended_runs_expire_and_a_tenant_can_only_shorten_that(service, admin):
    path = f"/tenants/{admin.tenant_id}/retention"
    ended = admin.run(admin.add(HELLO), "hi")["id"]
    running = admin.start(admin.add(ENDLESS))["id"]
    admin.wait_for(running, "log")

    assert admin.patch(path, {"retention_days": 365}) == {"retention_days": 30}
    admin.get(f"/runs/{ended}")
    admin.patch(path, {"retention_days": 1e-9})

    assert rows_that_mention(service, ended) == []
    assert admin.post(f"/runs/{running}/cancel")["status"] == "cancelled"
