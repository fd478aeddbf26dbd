"""Sending a request twice, and hearing of a run's end."""

import base64
import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks

from tests.support.servers import until
from tests.support.service import ENDLESS, EXAMPLES, HELLO, PATIENCE_S

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture
def receiver():
    """Answers with each of `statuses` in turn, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.calls.put((self.path, dict(self.headers), body))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses = queue.Queue(), []
        server.address = f"127.0.0.1:{server.server_port}"
        server.webhook = {"url": f"http://{server.address}/hook?to=me", "secret": SECRET}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def state_when(admin, run_id, condition):
    return until(lambda: condition(state := admin.get(f"/runs/{run_id}/webhook")) and state)


def test_a_request_sent_again_starts_no_second_run(service, admin):
    body, key = {"flow_id": admin.add(HELLO), "input_value": "hi"}, {"Idempotency-Key": "order-1"}

    with ThreadPoolExecutor(8) as threads:
        runs = list(threads.map(lambda _: admin.post("/runs", body, headers=key), range(8)))

    assert {run["id"] for run in runs} == {run["id"] for run in admin.get("/runs")}
    assert len(admin.get("/runs")) == 1
    other = admin.post("/runs", body | {"input_value": "bye"}, headers=key, expect=422)
    assert other["problems"][0]["code"] == "idempotency_key_reused"
    assert admin.colleague("runner").post("/runs", body, headers=key)["id"] != runs[0]["id"]


def test_langflows_route_gives_the_first_answer_again(admin):
    path, key = f"/run/{admin.add(HELLO)}", {"Idempotency-Key": "order-1"}

    first, second = (admin.post(path, {"input_value": "hi"}, headers=key) for _ in range(2))

    assert first == second
    assert len(admin.get("/runs")) == 1


def test_a_webhook_is_signed_and_tried_again(service, admin, receiver):
    admin.limit(egress_allow=[receiver.address])
    receiver.statuses = [503]

    run = admin.run(admin.add(HELLO), "hi", webhook=receiver.webhook)

    calls = [receiver.calls.get(timeout=PATIENCE_S) for _ in range(2)]
    for path, headers, body in calls:
        payload = standardwebhooks.Webhook(SECRET).verify(body, headers)
        assert (path, payload["type"], payload["data"]) == ("/hook?to=me", "run.finished", run)
    assert len({headers["webhook-id"] for _, headers, _ in calls}) == 1
    assert (
        state_when(admin, run["id"], lambda state: state["status"] == "delivered")["attempts"] == 2
    )
    assert SECRET.encode() not in service.stored_bytes()


def test_a_cancelled_run_is_reported_too_and_410_ends_the_tries(admin, receiver):
    admin.limit(egress_allow=[receiver.address])
    receiver.statuses = [410]
    run_id = admin.start(admin.add(ENDLESS), webhook=receiver.webhook)["id"]

    admin.post(f"/runs/{run_id}/cancel")

    assert json.loads(receiver.calls.get(timeout=PATIENCE_S)[2])["data"]["status"] == "cancelled"
    assert state_when(admin, run_id, lambda state: state["status"] == "failed")["attempts"] == 1


def test_each_pause_is_reported_and_then_the_end(admin, receiver):
    admin.limit(egress_allow=[receiver.address])
    flow_id = admin.add("nodes: {a: {use: ask}, b: {use: ask, after: a}}")
    run_id, heard = admin.start(flow_id, webhook=receiver.webhook)["id"], {}

    for step in "resume", "cancel", None:
        _, headers, body = receiver.calls.get(timeout=PATIENCE_S)
        heard[headers["webhook-id"]] = json.loads(body)["type"]
        if step:
            admin.post(f"/runs/{run_id}/{step}", {})

    assert list(heard.values()) == ["run.paused", "run.paused", "run.finished"]


def test_a_tenant_whose_receiver_hangs_holds_up_no_other(service, admin, receiver):
    slow = service.tenant()
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        slow.limit(egress_allow=[address])
        flow_id, webhook = slow.add(HELLO), {"url": f"http://{address}", "secret": SECRET}
        stuck = [slow.run(flow_id, "hi", webhook=webhook)["id"] for _ in range(25)]
        admin.limit(egress_allow=[receiver.address])

        run = admin.run(admin.add(HELLO), "hi", webhook=receiver.webhook)

        assert json.loads(receiver.calls.get(timeout=PATIENCE_S)[2])["data"] == run
        assert slow.get(f"/runs/{stuck[-1]}/webhook")["status"] == "pending"
        service.operator.request("DELETE", f"/tenants/{slow.tenant_id}")


def test_a_webhook_goes_through_the_guard_and_needs_a_real_secret(admin, receiver):
    flow_id = admin.add(HELLO)
    for wrong in {"secret": "short"}, {"url": "ftp://example.com"}:
        admin.start(flow_id, webhook=receiver.webhook | wrong, expect=422)

    run = admin.run(flow_id, "hi", webhook=receiver.webhook)

    state = state_when(admin, run["id"], lambda state: state["last_error"])
    assert ("is not allowed" in state["last_error"], receiver.calls.empty()) == (True, True)


def test_usage_is_summed_by_day_and_outlives_the_runs(service, admin, model):
    admin.use_model(model)
    flow_id = admin.add(EXAMPLES / "05-assistant.yaml")
    runs = [admin.run(flow_id, "Two words") for _ in range(3)]
    admin.request("DELETE", f"/flows/{flow_id}")

    days = admin.get(f"/tenants/{admin.tenant_id}/usage?first=2020-01-01")

    assert sum(day["runs"] for day in days) == 3
    for name in "input_tokens", "output_tokens":
        assert sum(day[name] for day in days) == sum(run["usage"][name] for run in runs) > 0
    assert days[-1] in service.operator.get("/usage?first=2020-01-01")


def test_any_character_can_be_stored(admin):
    text = "nul \0, \1\2 and \1\3"
    flow_id = admin.post(
        "/flows/", {"flowpen": 1, "name": text, "nodes": {"a": {"use": "chat_input"}}}
    )["id"]

    admin.run(flow_id, text, session_id="s")

    assert admin.get(f"/flows/{flow_id}")["name"] == text
    assert admin.get(f"/flows/{flow_id}/messages?session_id=s")[0]["text"] == text
    admin.get("/flows/%00", expect=404)
