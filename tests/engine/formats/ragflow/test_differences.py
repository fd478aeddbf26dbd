"""RAGFlow's side of each point on which it differs from Dify, in the order of docs/ragflow.md."""

import asyncio

import pytest

from flowpen.errors import RunError
from flowpen.events import NodeStarted
from tests.support.ragflow import (
    Conversation,
    answering,
    asks,
    canvas,
    part,
    reply,
    says,
    sets,
    when,
)

DOWN = RunError("the model is down", code="model_error")


def merge(script, *downstream, **more):
    return part("StringTransform", *downstream, method="merge", script=script, **more)


def loop(*conditions, then="end", **more):
    tests = [dict(zip(("variable", "operator", "value"), each, strict=True)) for each in conditions]
    return part("Loop", then, loop_termination_condition=tests, maximum_loop_count=3, **more)


async def test_a_join_after_uneven_arms_runs_once():
    document = canvas(
        begin=part("Begin", "short", "long"),
        short=merge("a", "join"),
        long=merge("b", "longer"),
        longer=merge("c", "join"),
        join=says("joined"),
    )
    assert await reply(document) == "joined"


async def test_a_live_input_beside_a_dead_branch_runs():
    document = canvas(
        begin=part("Begin", "live", "choice"),
        live=merge("a", "join"),
        choice=when("sys.query", "=", "no", "dead", "other"),
        dead=merge("b", "join"),
        other=merge("c"),
        join=says("{live@result}"),
    )
    assert await reply(document) == "a"


async def test_a_reference_to_a_component_that_did_not_run_is_empty():
    document = canvas(
        choice=when("sys.query", "=", "hi", "yes", "no"),
        yes=merge("Y", "join"),
        no=merge("N", "join"),
        join=says("[{yes@result}|{no@result}|{yes@unknown}]"),
    )
    assert await reply(document) == "[Y||]"


async def test_the_aggregator_takes_the_first_truthy_value():
    group = {"group_name": "g", "variables": [{"value": f"env.{name}"} for name in "abc"]}
    document = canvas(
        pick=part("VariableAggregator", "end", groups=[group]),
        end=says("{pick@g}"),
        env={"a": "", "b": 0, "c": "third"},
    )
    assert await reply(document) == "third"


async def test_switch_ignores_letter_case_and_loop_does_not():
    switch = canvas(s=when("sys.query", "contains", "HI", "y", "n"), y=says("y"), n=says("n"))
    looping = canvas(
        loop=loop(("sys.query", "contains", "HI")),
        start=part("LoopItem", "round", inside="loop"),
        round=says("r", inside="loop"),
        end=says("end"),
    )
    assert await reply(switch) == "y"
    assert await reply(looping) == "r\nr\nr\nend"
    assert await reply(looping, "HI") == "end"


async def test_categorize_takes_the_last_category_when_the_answer_names_none():
    categories = {"first": {"to": ["a"]}, "last": {"to": ["b"]}}
    sort = part("Categorize", category_description=categories)
    document = canvas(sort=sort, a=says("a"), b=says("b:{sort@category_name}"))
    assert await reply(document, model=answering("Pardon?")) == "b:last"


async def test_a_list_in_a_reply_is_json():
    assert await reply(canvas(m=says("{env.a}"), env={"a": ["é", 1, None]})) == '["é", 1, null]'


async def test_a_boolean_is_json_in_replies_and_prompts_and_python_in_a_tools_field():
    document = canvas(
        model=asks("{env.on}", "search"),
        search=part("Retrieval", "end", query="is {env.on}", dataset_ids=["d"]),
        end=says("{env.on}|{model@content}"),
        env={"on": True},
    )
    host = await Conversation(document).say("hi")
    assert (host.text, host.searches[0].query) == ("true|true", "is True")


async def test_a_message_swallows_the_spaces_around_a_reference_and_a_prompt_keeps_them():
    document = canvas(
        m=asks("a {env.s} b", "end"), end=says("a {env.s} b|{m@content}"), env={"s": "S"}
    )
    assert await reply(document) == "aSb|a S b"


async def test_an_iteration_of_lists_stays_nested():
    document = canvas(
        each=part("Iteration", "end", items_ref="env.rows", outputs={"all": {"ref": "cut@result"}}),
        item=part("IterationItem", "cut", inside="each"),
        cut=part("StringTransform", inside="each", method="split", split_ref="item@item"),
        end=says("{each@all}"),
        env={"rows": ["a,b", "c"]},
    )
    assert await reply(document) == '[["a", "b"], ["c"]]'


async def test_writes_inside_an_iteration_are_shared():
    document = canvas(
        each=part("Iteration", "end", items_ref="env.rows"),
        item=part("IterationItem", "add", inside="each"),
        add=sets("env.seen", "append", "item@item", inside="each"),
        end=says("{env.seen}"),
        env={"rows": [1, 2], "seen": []},
    )
    assert await reply(document) == "[1, 2]"


@pytest.mark.parametrize(("logic", "expected"), [("and", "end"), ("or", "r\nr\nr\nend")])
async def test_a_loop_with_no_condition_runs_no_round(logic, expected):
    document = canvas(
        loop=loop(logical_operator=logic),
        start=part("LoopItem", "round", inside="loop"),
        round=says("r", inside="loop"),
        end=says("end"),
    )
    assert await reply(document) == expected


async def test_env_is_the_conversations_own_state():
    document = canvas(add=sets("env.n", "+=", 1, "end"), end=says("{env.n}"), env={"n": 0})
    talk = Conversation(document)
    assert [(await talk.say("hi")).text for _ in range(3)] == ["1", "2", "3"]
    assert await reply(document) == "1"


async def test_a_model_always_gets_its_window_of_history():
    model = asks("{sys.query}", "end", message_history_window_size=2)
    talk = Conversation(canvas(m=model, end=says("<{m@content}>")))
    for text in "abc":
        host = await talk.say(text)
    assert host.chats == [
        [("assistant", "<a>"), ("user", "b"), ("assistant", "<b>"), ("user", "c")]
    ]


async def test_a_message_says_one_of_its_texts_at_random():
    talk = Conversation(canvas(m=part("Message", content=["a {sys.query}", "b"])))
    assert {(await talk.say("!")).text for _ in range(40)} == {"a!", "b"}


async def test_the_delay_before_a_retry_is_in_seconds(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    document = canvas(m=asks("hi", max_retries=2, delay_after_error=3))
    host = await Conversation(document, answering(DOWN, DOWN, "at last")).say("hi")
    assert (host.outputs["content"], waits) == ("at last", [3, 3])


async def test_a_default_is_one_string_in_content_or_result():
    default = {"exception_method": "comment", "exception_default_value": "sorry"}
    document = canvas(
        m=asks("hi", "cut", **default),
        cut=part("ListOperations", "end", query="sys.query", **default),
        end=says("{m@content}|{cut@result}|{m@_ERROR}"),
    )
    assert await reply(document, model=answering(DOWN)) == "sorry|sorry|the model is down"


async def test_the_whole_result_of_code_goes_to_its_one_output():
    code = part(
        "CodeExec",
        script="def main(text):\n    return {'result': 1, 'text': text}",
        arguments={"text": "sys.query"},
        outputs={"result": {"type": "Object"}},
    )
    host = await Conversation(canvas(code=code)).say("hi")
    assert host.outputs["result"] == {"result": 1, "text": "hi"}


async def test_the_runs_result_is_the_output_of_the_last_component():
    document = canvas(
        begin=part("Begin", "long", "early"),
        long=merge("a", "late"),
        early=says("early"),
        late=says("late"),
    )
    host = await Conversation(document).say("hi")
    assert (host.text, host.outputs) == ("early\nlate", {"content": "late"})


async def test_a_sampling_value_counts_only_if_its_flag_is_set():
    values = {"temperature": "0.5", "top_p": 0.3, "max_tokens": 9, "presence_penalty": 0.4}
    model = asks("hi", **values, temperatureEnabled=True, topPEnabled=True, maxTokensEnabled=False)
    host = await Conversation(canvas(m=model)).say("hi")
    assert host.requests[-1].options == {"temperature": 0.5, "top_p": 0.3}


@pytest.mark.parametrize(
    ("document", "reply_id"),
    [
        (canvas(m=asks("hi", "end", max_retries=3), end=says("{m@content}")), "end"),
        (canvas(a=part("Answer", "m"), m=part("Generate", "a", prompt="Talk.")), "a/reply"),
    ],
    ids=["current", "old"],
)
async def test_a_stream_is_of_deltas_and_starts_while_the_model_writes(document, reply_id):
    async def model(request, write):
        for word in "one ", "two":
            write(word)
        return "stop"

    host = await Conversation(document, model).say("hi")
    heard = [
        "reply" if isinstance(notice, NodeStarted) else notice.text
        for notice in host.notices
        if type(notice).__name__ == "Token"
        or (isinstance(notice, NodeStarted) and notice.node.startswith(reply_id))
    ]
    assert heard == ["one ", "two", "reply"]
