import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.deployments import in_containers
from tests.support.service import Service

pytestmark = in_containers

ORDER = """
state: {orders: 0}
nodes:
  hello: {use: reply, with: {text: Checking}}
  key: {use: text, with: {text: "{{ vars.KEY }}"}}
  check:
    use: ask
    after: [hello, key]
    editable: [timeout_s]
    with:
      message: How many?
      fields: [{name: count, type: integer, required: true}]
      actions: {buy: Buy, leave: Leave}
  add:
    use: python
    when: "check.action:buy"
    with: {count: "{{ check.values.count }}", key: "{{ key.text }}"}
    code: |
      from flowpen import Component
      class Add(Component):
          count: int
          key: str
          def run(self, context):
              context.state["orders"] += self.count
              return {"key_length": len(self.key)}
  done: {use: reply, with: {text: "{{ state.orders }} with {{ add.key_length }}"}}
"""
SECRET = "a-secret-that-crosses-the-pause"
BUY = {"inputs": {"count": "2"}, "action": "buy"}


def paused(admin, flow_id=None, **fields):
    if not flow_id:
        admin.post("/variables/", {"name": "KEY", "value": SECRET})
    run_id = admin.start(flow_id or admin.add(ORDER), **fields)["id"]
    assert admin.events(run_id)[-1].name == "run.paused"
    return admin.get(f"/runs/{run_id}")


def finish(admin, run):
    admin.post(f"/runs/{run['id']}/resume", BUY)
    return admin.events(run["id"])[-1].data


def test_a_paused_run_takes_one_answer_and_goes_on(admin):
    run = paused(admin)
    path, before = f"/runs/{run['id']}/resume", admin.events(run["id"])
    assert (run["status"], run["text"], run["pause"]["message"]) == (
        "paused",
        "Checking",
        "How many?",
    )
    assert SECRET.encode() not in admin.service.stored_bytes()

    assert "required" in admin.post(path, {"action": "buy"}, expect=422)["detail"]
    assert "buy, leave" in admin.post(path, {"inputs": {"count": 1}}, expect=422)["detail"]
    admin.colleague("runner").post(path, BUY, expect=404)
    admin.post(path, BUY | {"resumes": 1}, expect=409)
    with ThreadPoolExecutor(4) as threads:
        send = lambda _: admin.service.http.post(path, json=BUY, headers={"x-api-key": admin.key})  # noqa: E731
        statuses = sorted(answer.status_code for answer in threads.map(send, range(4)))
    after = admin.events(run["id"], after=before[-1].id)

    assert statuses == [200, 409, 409, 409]
    assert after[-1].data["text"] == f"Checking\n2 with {len(SECRET)}"
    whole = admin.events(run["id"])
    assert whole == before + after and [each.id for each in whole] == list(range(1, len(whole) + 1))
    assert [day["runs"] for day in admin.get(f"/tenants/{admin.tenant_id}/usage")] == [1]


def test_a_conversation_keeps_its_state_until_it_is_reset(admin):
    first = paused(admin, session_id="s")
    flow_id = first["flow_id"]

    totals = [finish(admin, first), finish(admin, paused(admin, flow_id, session_id="s"))]
    totals.append(finish(admin, paused(admin, flow_id, session_id="other")))
    admin.request("DELETE", f"/flows/{flow_id}/messages", params={"session_id": "s"})
    totals.append(finish(admin, paused(admin, flow_id, session_id="s")))

    assert [run["text"].split()[1] for run in totals] == ["2", "4", "2", "2"]


def test_a_pause_can_be_cancelled_or_time_out(admin):
    run = paused(admin)
    late = admin.start(run["flow_id"], tweaks={"check": {"timeout_s": 0.01}})

    cancelled = admin.post(f"/runs/{run['id']}/cancel")
    while (last := admin.events(late["id"])[-1]).name != "run.finished":
        time.sleep(0.1)

    assert (cancelled["status"], cancelled["text"], cancelled["pause"]) == (
        "cancelled",
        "Checking",
        None,
    )
    assert [each.name for each in admin.events(run["id"])[-2:]] == ["run.paused", "run.finished"]
    assert last.data["error"]["code"] == "pause_timeout"
    admin.post(f"/runs/{late['id']}/resume", BUY, expect=409)


def test_a_pause_outlives_every_process(deployment, tmp_path):
    with Service(tmp_path, DRAIN_S=0, **deployment()) as service:
        admin = service.tenant()
        run = paused(admin)

        service.restart(kill=True)

        assert finish(admin, run)["status"] == "succeeded"
