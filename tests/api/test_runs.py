from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_server import Failure, Gate, Reply
from tests.support.service import ENDLESS, EXAMPLES, HELLO

ASSISTANT = EXAMPLES / "05-assistant.yaml"


def test_a_run_is_acknowledged_streamed_and_stored(admin):
    flow_id = admin.add(HELLO)

    queued = admin.start(flow_id, "hi", session_id="s")
    events = admin.events(queued["id"])

    assert (queued["status"], queued["flow_id"], queued["session_id"]) == ("queued", flow_id, "s")
    assert [event.name for event in events] == [
        "run.started",
        *["node.started", "node.finished"] * 2,
        "token",
        "run.finished",
    ]
    assert [event.id for event in events] == list(range(1, 8))
    assert events[-2].data == {"text": "You said: hi"}
    run = admin.get(f"/runs/{queued['id']}")
    assert run == events[-1].data == admin.get(f"/runs?flow_id={flow_id}")[0]
    assert (run["status"], run["text"], run["error"]) == ("succeeded", "You said: hi", None)


def test_a_reader_resumes_from_any_position(admin):
    run_id = admin.start(admin.add(HELLO), "hi")["id"]
    events = admin.events(run_id)

    for position in range(len(events) + 1):
        assert admin.events(run_id, after=position) == events[position:]


def test_a_long_run_misses_and_repeats_no_event(admin):
    flow_id = admin.add(EXAMPLES / "03-word-counts.yaml")
    run_id = admin.start(flow_id, "one two\n" * 1_000)["id"]

    live = admin.events(run_id)

    assert [event.id for event in live] == list(range(1, len(live) + 1))
    assert admin.events(run_id, after=2_345) == live[2_345:]
    assert live[-1].data["outputs"] == {"counts": [2] * 1_000}


def test_tokens_arrive_while_the_model_writes_and_survive_a_reconnect(admin, model):
    admin.use_model(model)
    model.script(Failure(429, retry_after="0"), Reply("Calm seas ahead", gate=(gate := Gate())))
    run_id = admin.start(admin.add(ASSISTANT), "Forecast please")["id"]

    first = admin.wait_for(run_id, "token")
    assert admin.get(f"/runs/{run_id}")["status"] == "running"
    gate.release()
    rest = admin.events(run_id, after=first.id)

    tokens = [event.data["text"] for event in [first, *rest] if event.name == "token"]
    assert (tokens[0], "".join(tokens)) == ("Calm ", "Calm seas ahead")
    assert rest[-1].data["usage"] == {"input_tokens": 8, "output_tokens": 3, "total_tokens": 11}


def test_history_belongs_to_one_flow_session_and_runner(admin, model):
    admin.use_model(model)
    flow_id, other_flow_id = admin.add(ASSISTANT), admin.add(ASSISTANT)
    admin.run(flow_id, "I am first", session_id="s")

    def remembered(client, flow, **session):
        client.run(flow, "And now?", **session)
        return [message["content"] for message in model.requests[-1].body["messages"][1:-1]]

    assert remembered(admin.colleague("runner"), flow_id, session_id="s") == []
    assert remembered(admin, other_flow_id, session_id="s") == []
    assert remembered(admin, flow_id, session_id="t") == []
    assert remembered(admin, flow_id) == []
    assert remembered(admin, flow_id, session_id="s") == ["I am first", "You said: I am first"]


def test_cancel_ends_a_running_run_and_a_queued_one(admin):
    admin.limit(max_concurrent_runs=1, max_queued_runs=1)
    flow_id = admin.add(ENDLESS)
    running = admin.start(flow_id)["id"]
    admin.wait_for(running, "log")
    queued = admin.start(flow_id)["id"]

    refused = admin.request("POST", "/runs", {"flow_id": flow_id}, expect=429)

    assert refused.headers["retry-after"] == "1"
    for run_id in queued, running, running:
        assert admin.post(f"/runs/{run_id}/cancel")["status"] == "cancelled"
    assert [event.name for event in admin.events(queued)] == ["run.finished"]
    assert admin.run(admin.add(HELLO), "next")["text"] == "You said: next"


def test_cancel_hangs_up_on_the_model(admin, model):
    admin.use_model(model)
    model.script(Reply("One two", gate=(gate := Gate())))
    run_id = admin.start(admin.add(ASSISTANT), "hi")["id"]
    admin.wait_for(run_id, "token")

    run = admin.post(f"/runs/{run_id}/cancel")

    assert (run["status"], run["text"]) == ("cancelled", "One ")
    assert gate.abandoned.wait(60)


def test_the_time_limit_ends_a_run(admin):
    admin.limit(run_timeout_s=0.2)

    run = admin.run(admin.add(ENDLESS))

    assert (run["status"], run["error"]["code"]) == ("failed", "timeout")


def test_deleting_a_flow_ends_its_runs(admin):
    admin.limit(max_concurrent_runs=1)
    flow_id = admin.add(ENDLESS)
    admin.wait_for(admin.start(flow_id)["id"], "log")

    admin.request("DELETE", f"/flows/{flow_id}")

    assert admin.run(admin.add(HELLO), "next")["status"] == "succeeded"


def test_an_exception_fails_its_own_run_and_no_other(admin):
    flow_id = admin.add("""
    inputs: {n: {type: integer}}
    nodes:
      divide:
        use: python
        with: {n: "{{ inputs.n }}"}
        code: |
          def main(n):
              return 840 // n
    outputs: {share: "{{ divide.result }}"}
    """)

    with ThreadPoolExecutor(8) as threads:
        failed, *others = threads.map(lambda n: admin.run(flow_id, inputs={"n": n}), range(8))

    assert failed["error"]["node"] == "divide"
    assert failed["error"]["message"].endswith("by zero (line 2: return 840 // n)")
    assert [run["outputs"]["share"] for run in others] == [840 // n for n in range(1, 8)]


def test_a_large_message_goes_through_whole(admin):
    text = 'naïve "text"\n' * 700_000

    assert admin.run(admin.add(HELLO), text)["text"] == f"You said: {text}"


@pytest.mark.parametrize(
    ("node", "code", "cause"),
    [
        ("{use: model, with: {prompt: x, model: m1}}", "missing_model", "the model 'm1'"),
        ("{use: text, with: {text: '{{ vars.TOKEN }}'}}", "missing_variable", "variable 'TOKEN'"),
        ("{use: python, code: import torch}", "missing_package", "imports 'torch'"),
    ],
)
def test_a_run_with_an_unmet_need_is_refused_before_it_starts(admin, node, code, cause):
    flow_id = admin.add(f"nodes: {{needy: {node}}}")

    (problem,) = admin.start(flow_id, expect=422)["problems"]

    assert (problem["code"], problem["node"]) == (code, "needy")
    assert cause in problem["message"]
    assert admin.get(f"/flows/{flow_id}/check")["problems"] == [problem]
    assert admin.get("/runs") == []


def test_a_runner_tweaks_only_what_is_editable_and_sees_only_its_own_runs(admin):
    flow_id, runner = admin.add(HELLO), admin.colleague("runner")
    theirs = admin.run(flow_id, tweaks={"say": {"text": "changed"}})

    own = runner.run(flow_id, "hi", tweaks={"say": {"sender_name": "Bot"}})
    refused = runner.start(flow_id, tweaks={"say": {"text": "changed"}}, expect=403)

    assert theirs["text"] == "changed"
    assert "node 'say': the field 'text' is not editable" in refused["detail"]
    assert runner.get("/runs") == [own]
    runner.get(f"/runs/{theirs['id']}", expect=404)


@pytest.mark.parametrize(
    "content", [b'{"flow_id": ', b'{"flow_id": "x", "input": 1}', b'{"flow_id": "\\ud800"}', b"[]"]
)
def test_a_bad_body_is_refused(admin, content):
    headers = {"content-type": "application/json"}

    assert admin.post("/runs", content=content, headers=headers, expect=422)["detail"]


def test_a_runner_sees_no_preview_of_a_flows_prompts(admin):
    flow_id = admin.add("nodes: {prompt: {use: text, with: {text: the house style}}}")
    runner = admin.colleague("runner")

    run_id = runner.start(flow_id)["id"]

    assert "house style" not in str(runner.events(run_id))
    assert "house style" in str(admin.events(run_id))


def test_a_page_of_large_runs_ends_early_and_the_next_goes_on(admin):
    flow_id = admin.add("""
    nodes: {big: {use: python, code: "def main(): return 'x' * 5_000_000"}}
    outputs: {text: "{{ big.result }}"}
    """)
    ids = [admin.run(flow_id)["id"] for _ in range(3)]

    first = [run["id"] for run in admin.get("/runs")]
    second = [run["id"] for run in admin.get(f"/runs?before={first[-1]}")]

    assert (first, second) == ([ids[2], ids[1]], [ids[0]])


def test_a_large_tweak_works_as_a_small_one_does(admin):
    flow_id, text = admin.add(HELLO), "x" * 100_000

    assert admin.run(flow_id, "hi", tweaks={"say": {"text": text}})["text"] == text
