import json

import pytest

from tests.support import oracle
from tests.support.model_server import Failure, Gate, Reply
from tests.support.service import EXAMPLES, HELLO, users_flow


def texts_in(answer):
    """The four places where Langflow's clients look."""
    (result,) = answer["outputs"][0]["outputs"]
    return {
        result["results"]["message"]["text"],
        result["artifacts"]["message"],
        result["outputs"]["message"]["message"],
        result["messages"][0]["message"],
    }


def events_in(response):
    return (json.loads(line) for line in response.iter_lines() if line)


def test_our_own_format_answers_in_langflows_shape(admin):
    admin.add(EXAMPLES / "01-hello.yaml")

    answer = admin.post("/run/hello", {"input_value": "hi", "session_id": "s"})

    assert (texts_in(answer), answer["session_id"]) == ({"You said: hi"}, "s")
    assert texts_in(admin.post("/run/hello")) == {"You said: Hello"}
    admin.post("/run/other", expect=404)


@pytest.mark.parametrize(
    "content",
    [
        lambda: oracle.starter("Basic Prompting"),
        lambda: users_flow("langflow/basic_prompting.json"),
        lambda: users_flow("langflow/memory_chatbot.json"),
    ],
    ids=["starter", "basic_prompting", "memory_chatbot"],
)
def test_a_real_flow_runs_unchanged_blocking_and_streamed(admin, model, content):
    admin.use_model(model)
    flow_id = admin.add(content())

    blocking = admin.post(f"/run/{flow_id}", {"input_value": "Name a harbour"})
    asked = json.dumps([request.body for request in model.requests])
    model.script(
        *[Reply()] * (len(model.requests) - 1), Reply("Bergen it is", gate=(gate := Gate()))
    )
    with admin.stream("POST", f"/run/{flow_id}?stream=true", json={"input_value": "hi"}) as stream:
        events = events_in(stream)
        first = next(event for event in events if event["event"] == "token")
        gate.release()
        *_, last = events

    assert "Name a harbour" in asked
    assert texts_in(blocking).pop().startswith("You said: ")
    assert first["data"]["chunk"] == "Bergen "
    assert (last["event"], texts_in(last["data"]["result"])) == ("end", {"Bergen it is"})


def test_the_second_turn_remembers_the_first(admin, model):
    admin.use_model(model)
    flow_id = admin.add(users_flow("langflow/memory_chatbot.json"))
    model.script(Reply("A fine boat."))

    admin.post(f"/run/{flow_id}", {"input_value": "I sail a ketch", "session_id": "s"})
    admin.post(f"/run/{flow_id}", {"input_value": "What do I sail?", "session_id": "s"})

    prompt = model.requests[-1].body["messages"][-1]["content"]
    assert "User: I sail a ketch\nAI: A fine boat." in prompt


def test_a_failure_is_a_500_or_an_error_event(admin, model):
    admin.use_model(model)
    admin.add(EXAMPLES / "05-assistant.yaml")
    model.script(*[Failure(400, "No such model.")] * 2)

    blocking = admin.post("/run/assistant", {"input_value": "hi"}, expect=500)
    with admin.stream(
        "POST", "/run/assistant", json={"input_value": "hi", "stream": True}
    ) as stream:
        *_, last = events_in(stream)

    assert "node 'answer'" in json.loads(blocking["detail"])["message"]
    assert last["event"] == "error"
    assert "No such model." in last["data"]["error"]


def test_dropping_the_stream_cancels_the_run(admin, model):
    admin.use_model(model)
    admin.add(EXAMPLES / "05-assistant.yaml")
    model.script(Reply("One two", gate=Gate()))

    with admin.stream("POST", "/run/assistant?stream=true", json={"input_value": "hi"}) as stream:
        next(event for event in events_in(stream) if event["event"] == "token")

    assert admin.events(stream.headers["x-run-id"])[-1].data["status"] == "cancelled"


def test_an_unknown_output_component_is_refused(admin):
    answer = admin.post(f"/run/{admin.add(HELLO)}", {"output_component": "x"}, expect=422)

    assert "'x' is not an output" in answer["detail"]
