"""Parts of a running installation are killed, stopped and started."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import docker
import httpx2
import pytest

from tests.support.model_server import Gate, Reply
from tests.support.servers import until
from tests.support.service import HELLO

# Each run's one call to the model is its side effect.
ASK_ONCE = """
nodes:
  ask: {use: chat_input}
  answer: {use: model, with: {prompt: "{{ ask.message }}", retries: 0}}
  say: {use: reply, with: {text: "{{ answer.text }}"}}
"""
WORDS = "one two three four five"


@pytest.fixture
def admin(cluster, model):
    admin = cluster.tenant()
    admin.use_model(model)
    admin.flow_id = admin.add(ASK_ONCE)
    return admin


def held_run(admin, model):
    """A run that has said its first word, and goes on when the gate is released."""
    model.script(Reply(WORDS, gate=(gate := Gate())))
    run_id = admin.start(admin.flow_id, "hold")["id"]
    with admin.follow(run_id) as events:
        seen = [next(events)]
        while seen[-1].name != "token":
            seen.append(next(events))
    return run_id, gate, seen


def worker_of(cluster, run_id):
    ((worker_id,),) = cluster.sql(f"SELECT worker_id FROM runs WHERE id = '{run_id}'")
    return next(worker for worker in cluster.workers if worker_id in worker.welcome)


def stored_events(cluster, run_id):
    return cluster.sql(f"SELECT batch FROM run_events WHERE run_id = '{run_id}'")


def assert_whole(events):
    assert [event.id for event in events] == list(range(1, len(events) + 1))
    assert "".join(event.data["text"] for event in events if event.name == "token") == WORDS
    assert (events[-1].data["status"], events[-1].data["text"]) == ("succeeded", WORDS)


def status_of(process, path):
    return httpx2.get(f"{process.address}{path}", trust_env=False, timeout=60).status_code


def kill_containers(tenant_id):
    with closing(docker.from_env()) as engine:
        found = engine.containers.list(filters={"label": f"flowpen.tenant={tenant_id}"})
        for container in found:
            container.kill()
    assert found


def test_a_reader_whose_api_is_killed_goes_on_at_the_other(cluster, admin, model):
    run_id, gate, seen = held_run(admin, model)

    cluster.apis[0].stop(kill=True)
    with admin.via(1).follow(run_id, after=seen[-1].id) as events:
        gate.release()
        rest = list(events)
    cluster.apis[0].start()

    assert_whole(seen + rest)


def test_a_cancel_at_either_api_reaches_the_worker(admin, model):
    run_id, gate, _ = held_run(admin, model)

    assert admin.via(1).post(f"/runs/{run_id}/cancel")["status"] == "cancelled"
    assert gate.abandoned.wait(60)


def test_a_change_at_one_api_holds_at_once_at_the_other(admin):
    runner = admin.colleague("runner").via(1)
    runner.get("/flows/")

    admin.request("DELETE", f"/tenants/{admin.tenant_id}/keys/{runner.key_id}")
    admin.via(1).get(f"/flows/{admin.flow_id}")
    admin.request("DELETE", f"/flows/{admin.flow_id}")

    runner.get("/flows/", expect=401)
    admin.via(1).start(admin.flow_id, "hi", expect=404)


def test_a_tenants_limit_holds_across_workers(cluster, admin, model):
    admin.limit(max_concurrent_runs=3)
    model.script(*[Reply(WORDS, gate=(gate := Gate()))] * 3)
    ids = [admin.via(number % 2).start(admin.flow_id, "hi")["id"] for number in range(12)]
    until(lambda: len(model.requests) == 3)

    other = cluster.tenant()
    assert other.run(other.add(HELLO), "hi")["status"] == "succeeded"
    assert Counter(run["status"] for run in admin.get("/runs")) == {"running": 3, "queued": 9}
    gate.release()

    runs = [admin.events(run_id)[-1].data for run_id in ids]
    for run in runs:
        beside = [
            each for each in runs if each["started_at"] <= run["started_at"] < each["finished_at"]
        ]
        assert (run["status"], len(beside) <= 3) == ("succeeded", True)


def test_waiting_runs_start_in_the_order_that_they_came(admin, model):
    admin.limit(max_concurrent_runs=1)
    _, gate, _ = held_run(admin, model)
    ids = [admin.start(admin.flow_id, str(number))["id"] for number in range(10)]
    gate.release()
    ids += [admin.start(admin.flow_id, str(number))["id"] for number in range(10, 30)]

    starts = [admin.events(run_id)[-1].data["started_at"] for run_id in ids]

    assert starts == sorted(starts, key=datetime.fromisoformat)


@pytest.mark.parametrize("part", ["redis", "postgres"])
def test_an_outage_gives_503_and_spares_the_runs_under_way(cluster, admin, model, part):
    run_id, gate, seen = held_run(admin, model)
    server, processes = getattr(cluster, part), cluster.apis + cluster.workers

    with admin.via(1).follow(run_id, after=seen[-1].id) as events:
        server.stop()
        try:
            until(lambda: {status_of(each, "/health/ready") for each in processes} == {503})
            refused = admin.request("POST", "/runs", {"flow_id": admin.flow_id}, expect=503)
            assert {status_of(process, "/health") for process in processes} == {200}
            gate.release()
        finally:
            server.start()
        rest = list(events)

    assert refused.headers["retry-after"]
    assert_whole(seen + rest)
    assert_whole(admin.events(run_id))
    until(lambda: all(status_of(process, "/health/ready") == 200 for process in processes))
    assert admin.run(admin.flow_id, "again")["text"] == "You said: again"


def test_a_dead_workers_run_fails_and_the_queued_one_starts_elsewhere(cluster, admin, model):
    admin.limit(max_concurrent_runs=1)
    run_id, _, seen = held_run(admin, model)
    queued = admin.start(admin.flow_id, "next")["id"]
    worker = worker_of(cluster, run_id)
    until(lambda: b'"token"' in b"".join(batch for (batch,) in stored_events(cluster, run_id)))

    worker.stop(kill=True)
    cluster.redis.stop()
    cluster.redis.start()

    lost = admin.events(run_id, after=seen[-1].id)[-1].data
    assert (lost["status"], lost["error"]["code"]) == ("failed", "worker_lost")
    assert lost["text"] == seen[-1].data["text"]
    assert admin.events(queued)[-1].data["text"] == "You said: next"
    assert len(model.requests) == 2
    worker.start()
    until(lambda: {status_of(api, "/health/ready") for api in cluster.apis} == {200})


def test_sigterm_lets_a_workers_runs_end_and_gives_it_no_more(cluster, admin, model):
    run_id, gate, seen = held_run(admin, model)
    worker = worker_of(cluster, run_id)

    worker.popen.terminate()
    until(lambda: worker_of(cluster, admin.run(admin.flow_id, "hi")["id"]) is not worker)
    assert (worker.popen.poll(), status_of(worker, "/health")) == (None, 200)
    gate.release()

    assert_whole(seen + admin.events(run_id, after=seen[-1].id))
    worker.popen.communicate(timeout=100)
    assert worker.popen.returncode == 0
    worker.start()


def submit_until_acknowledged(admin, text):
    apis = itertools.cycle(admin.service.apis)
    while True:
        body, key = {"flow_id": admin.flow_id, "input_value": text}, {"Idempotency-Key": text}
        try:
            answer = admin.service.http.post(
                f"{next(apis).address}/api/v1/runs",
                json=body,
                headers={"x-api-key": admin.key, **key},
            )
        except httpx2.TransportError:
            continue
        if answer.status_code == 202:
            return answer.json()["id"]
        assert answer.status_code == 503, answer.text
        time.sleep(0.1)


def test_a_thousand_runs_each_end_once_through_five_faults(cluster, admin, model):
    def restart(part, **options):
        part.stop(**options)
        part.start()

    faults = [
        lambda: restart(cluster.workers[0], kill=True),
        lambda: restart(cluster.apis[0], kill=True),
        lambda: kill_containers(admin.tenant_id),
        lambda: restart(cluster.redis),
        lambda: restart(cluster.postgres),
    ]
    submits = {}
    with ThreadPoolExecutor(4) as threads:
        for fault in faults:
            # Some runs are sure to be under way when it strikes, and others are still arriving.
            asked = len(model.requests)
            model.script(*[Reply(gate=(gate := Gate()))] * 6)
            texts = [f"run {len(submits) + number}" for number in range(200)]
            submits |= {
                text: threads.submit(submit_until_acknowledged, admin, text) for text in texts
            }
            until(lambda asked=asked: len(model.requests) > asked + 20)
            fault()
            gate.release()
            submits[texts[-1]].result()
    ids = {text: submit.result() for text, submit in submits.items()}

    mine = f"FROM runs WHERE tenant_id = '{admin.tenant_id}'"
    unfinished = f"SELECT 1 {mine} AND status IN ('queued', 'running')"
    while left := len(cluster.sql(unfinished)):  # However slowly, they must go on ending.
        until(lambda left=left: len(cluster.sql(unfinished)) <= max(left - 100, 0))
    assert {run_id for (run_id,) in cluster.sql(f"SELECT id {mine}")} == set(ids.values())
    calls = Counter(request.body["messages"][0]["content"] for request in model.requests)
    assert max(calls.values()) == 1
    endings = Counter()
    for text, run_id in ids.items():
        events = admin.events(run_id)
        run = events[-1].data
        assert [event.name for event in events].count("run.finished") == 1
        endings[run["error"]["code"] if run["error"] else run["status"]] += 1
        if not run["error"]:
            assert (run["text"], calls[text]) == (f"You said: {text}", 1)
    assert endings.keys() <= {"succeeded", "worker_lost", "sandbox_lost"}
    assert endings["succeeded"] > 900
    assert (
        sum(day["runs"] for day in admin.get(f"/tenants/{admin.tenant_id}/usage?first=2020-01-01"))
        == 1_000
    )


def test_all_workers_share_a_tools_rate_limit(admin):
    limit = {"calculator": {"calls": 3, "per_s": 3600}}
    sums = {"name": "sums", "kind": "builtin", "settings": {"only": ["calculator"]}}
    admin.post("/tools/providers", sums | {"rate_limits": limit})
    given = "{provider: sums, tool: calculator, arguments: {expression: '1'}}"
    flow_id = admin.add(f"nodes: {{it: {{use: call_tool, with: {given}}}}}")

    with ThreadPoolExecutor(10) as threads:
        runs = list(threads.map(admin.run, [flow_id] * 10))

    codes = Counter(run["error"] and run["error"]["code"] for run in runs)
    assert codes == {None: 3, "rate_limited": 7}
