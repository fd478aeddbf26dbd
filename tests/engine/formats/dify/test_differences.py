"""Dify's side of the points on which the three formats differ in silence."""

import asyncio

import pytest

from bench.dify_apps import MODEL, DifyApp, condition
from flowpen.events import NodeStarted
from flowpen.host import ChatMessage
from tests.support.agents import scripted
from tests.support.dify import lowered, refusal, run, said_to_model
from tests.support.flows import ScriptedHost

FAILS = "def main(): raise ValueError('no')"


def chatflow(**fields):
    return DifyApp("advanced-chat", **fields)


def showing(kind, value):
    return chatflow().variables("conversation", x=(kind, value))


def with_dead_arm(app):
    app.branch("if", [condition("sys.user_id", "is", "nobody")])
    return app.template("dead", "D", "if:true").template("live", "L", "if:false")


async def test_a_join_with_uneven_arms_runs_once():
    app = chatflow().template("a", "A").template("b", "B").template("c", "C", "start")

    host = await run(app.answer("join", "joined", ["b", "c"]))

    assert host.text == "joined"
    assert [each.node for each in host.of_type(NodeStarted)].count("join") == 1


async def test_a_live_input_beside_a_dead_branch_runs():
    app = with_dead_arm(chatflow()).answer("say", "{{#live.output#}}", ["dead", "live"])

    assert (await run(app)).text == "L"


async def test_a_node_that_did_not_run_is_its_name_in_a_prompt_and_nothing_in_an_answer():
    app = with_dead_arm(chatflow()).llm("ask", "<{{#dead.output#}}>", ["dead", "live"])

    host = await run(app.answer("say", "[{{#dead.output#}}]"))

    assert (said_to_model(host), host.text) == ([("user", "<dead.output>")], "[]")


async def test_a_node_that_did_not_run_is_null_in_an_end_and_an_error_in_a_condition():
    ended = with_dead_arm(DifyApp()).end(after=["dead", "live"], x="dead.output")
    tested = with_dead_arm(DifyApp())
    tested.branch("test", [condition("dead.output", "empty")], after=["dead", "live"])

    assert (await run(ended)).outputs == {"x": None}
    assert str((await run(tested)).error) == "node 'test': cannot test dead.output: it has no value"


async def test_an_aggregator_keeps_the_first_value_that_exists_even_if_empty():
    app = with_dead_arm(DifyApp()).template("empty", "")
    choices = [["dead", "output"], ["empty", "output"], ["live", "output"]]
    app.add("join", "variable-aggregator", ["dead", "empty"], variables=choices)

    assert (await run(app.end(x="join.output"))).outputs == {"x": ""}


@pytest.mark.parametrize("operator", ["contains", "start with", "end with", "is"])
async def test_conditions_mind_letter_case(operator):
    app = DifyApp(word="text-input").branch("if", [condition("start.word", operator, "abc")])
    app.end(after=["if:true", "if:false"], held="if.result")

    assert (await run(app, word="abc")).outputs == {"held": True}
    assert (await run(app, word="ABC")).outputs == {"held": False}


@pytest.mark.parametrize(("said", "taken"), [("No idea.", "A"), ('{"category_id": "2"}', "B")])
async def test_a_classifier_with_no_match_takes_the_first_class(said, taken):
    classes = [{"id": "1", "name": "Sales"}, {"id": "2", "name": "Help"}]
    data = {"model": MODEL, "classes": classes, "query_variable_selector": ["start", "sys.query"]}
    app = chatflow().add("sort", "question-classifier", **data)
    app.answer("a", "A", "sort:1").answer("b", "B", "sort:2")

    host = await run(app, "Hello", host=scripted(said))

    assert (host.text, said_to_model(host)[-1]) == (taken, ("user", "Hello"))


@pytest.mark.parametrize(
    ("kind", "value", "in_answer", "in_prompt"),
    [
        ("array[string]", ["é", "b"], "- é\n- b", '["é", "b"]'),
        ("array[object]", [{"a": True}], "- {'a': True}", "[{'a': True}]"),
        ("array[number]", [], "", ""),
        ("object", {"a": 1}, '{\n  "a": 1\n}', '{"a": 1}'),
        ("boolean", True, "True", "True"),
    ],
)
async def test_lists_objects_and_booleans_are_written_as_dify_does(
    kind, value, in_answer, in_prompt
):
    app = showing(kind, value).llm("ask", ":{{#conversation.x#}}")

    host = await run(app.answer("say", "{{#conversation.x#}}"))

    assert (host.text, said_to_model(host)) == (in_answer, [("user", f":{in_prompt}")])


async def test_spaces_round_a_reference_are_kept():
    assert (
        await run(showing("string", "S").answer("say", "a {{#conversation.x#}} b"))
    ).text == "a S b"


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, [1, 2, 3]), ({"flatten_output": False}, [[1, 2], [3]])]
)
async def test_an_iteration_flattens_lists_by_default(settings, expected):
    app = DifyApp(data="json_object").iteration("each", "start.data.rows", "each.item", **settings)

    host = await run(app.close().end(all="each.output"), data={"rows": [[1, 2], [3]]})

    assert host.outputs == {"all": expected}


async def test_an_iteration_has_its_own_copy_of_all_but_conversation_variables():
    app = showing("array[number]", [1, 2]).loop("round", 1, sum=("number", "10"))
    app.iteration("each", "conversation.x", "round.sum")
    app.assign("add", "round.sum", "+=", source="each.item")
    app.assign("keep", "conversation.x", "append", source="round.sum").close()
    app.answer("inside", "{{#each.output#}}\n").close().answer("after", "{{#round.sum#}}")

    host = await run(app)

    assert (host.text, host.outcome.state) == ("- 11\n- 12\n10", {"x": [1, 2, 11, 12]})


async def test_a_loop_with_no_condition_runs_all_its_rounds():
    app = chatflow().loop("round", 3).answer("say", "x").close()

    assert (await run(app.answer("count", "{{#round.loop_round#}}"))).text == "xxx3"


def test_environment_variables_are_constant():
    app = chatflow().variables("environment", x=("string", "a")).assign("set", "env.x", "set", "b")

    assert refusal(app) == "node 'set': 'env.x' is no conversation or loop variable"


async def test_a_model_gets_the_history_only_with_memory_and_within_its_window():
    said = ["User:one", "Machine:1", "User:lost", "User:two", "Machine:2a", "Machine:2b"]
    history = [ChatMessage(*reversed(each.split(":")), "", "session-1") for each in said]
    memory = {"window": {"enabled": True, "size": 1}, "query_prompt_template": "Q: {{#sys.query#}}"}
    system = [{"role": "system", "text": "Be brief."}]

    without = await run(chatflow().llm("ask", system), "three", host=ScriptedHost(history=history))
    app = chatflow().llm("ask", system, memory=memory)
    within = await run(app, "three", host=ScriptedHost(history=history))

    assert said_to_model(without) == [("system", "Be brief.")]
    assert said_to_model(within)[1:] == [
        ("user", "two"),
        ("assistant", "2a2b"),
        ("user", "Q: three"),
    ]


def test_an_answer_is_one_text_and_never_a_list_to_choose_from():
    assert "answer: expected text, got a list" in refusal(chatflow().answer("say", ["a", "b"]))


async def test_a_retry_waits_for_milliseconds():
    retry = {"retry_config": {"retry_enabled": True, "max_retries": 2, "retry_interval": "5"}}
    app = DifyApp().code("work", FAILS, {}, settings=retry)

    assert lowered(app).graph.nodes[-1].retry.delay_s == 0.005
    assert len((await run(app)).logs) == 2


async def test_defaults_on_error_are_typed_and_for_each_output():
    types = {"n": "number", "words": "array[string]", "error": "string"}
    given = {"n": "7", "words": '["a"]', "error": "none"}
    defaults = [{"key": key, "type": types[key], "value": value} for key, value in given.items()]
    settings = {"error_strategy": "default-value", "default_value": defaults}
    app = DifyApp().code("work", FAILS, types, settings=settings)

    host = await run(app.end(**{name: f"work.{name}" for name in [*types, "error_message"]}))

    assert host.outputs.pop("error_message").startswith("ValueError: no")
    assert host.outputs == {"n": 7, "words": ["a"], "error": "none"}


async def test_the_result_of_code_is_spread_over_its_outputs():
    code = "def main(n): return {'half': n / 2, 'word': 'x'}"
    app = DifyApp(n="number").code("f", code, {"half": "number", "word": "string"}, n="start.n")

    assert (await run(app.end(a="f.half", b="f.word"), n="3")).outputs == {"a": 1.5, "b": "x"}


async def test_the_result_merges_the_ends_that_ran_and_the_later_one_wins():
    app = with_dead_arm(DifyApp()).template("late", "Z")
    app.end("first", "live", a="live.output", b="live.output").end("never", "dead", c="dead.output")

    assert (await run(app.end("last", "late", b="late.output"))).outputs == {"a": "L", "b": "Z"}


async def test_sampling_parameters_go_as_given():
    given = {"temperature": 0, "top_p": 0.5, "max_tokens": 9, "stop": ["END"]}
    model = MODEL | {
        "completion_params": given | {"response_format": "json_object", "top_p": "0.5"}
    }

    (request,) = (await run(DifyApp().llm("ask", "Hi", model=model))).requests

    assert request.options == given | {"response_format": {"type": "json_object"}}
    assert (request.model.name, request.model.provider) == ("gpt-4o-mini", "openai")


async def test_two_models_stream_into_one_answer_as_deltas_in_the_order_of_its_template():
    second_is_done = asyncio.Event()

    async def model(request, write):
        name = request.messages[-1].content
        write(f"{name}1 ")
        if name == "a":
            await second_is_done.wait()
        write(f"{name}2")
        second_is_done.set()
        return "stop"

    app = chatflow().llm("b", "b").llm("a", "a", "start")
    app.answer("say", "<{{#a.text#}}|{{#b.text#}}>", ["a", "b"])

    host = await run(app, host=ScriptedHost(model))

    assert host.text == host.stored[-1].text == "<a1 a2|b1 b2>"
    assert host.tokens[:3] == ["<", "a1 ", "a2"]
