import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from flowpen.agents.react import ReAct, read_reply
from flowpen.llm import ToolCall


@pytest.mark.parametrize(
    "reply",
    [
        'Thought: t\nAction: {"action": "find", "action_input": {"q": "x"}}',
        'Thought: t\r\nAction:\r\n```json\r\n{"action": "find", "action_input": {"q": "x"}}\r\n```',
        'Thought: t\nAction: {"action": "find", "action_input": {"q": "x"}}, "result": "made up"',
        '**Thought:** t\n**Action:** find\n**Action Input:** {"q": "x"}\nObservation: made up',
        'thought\uff1a t\naction\uff1a `find`\naction_input\uff1a {"q": "x"}\nFinal Answer: early',
    ],
)
def test_an_action_is_read_however_it_is_written(reply):
    move = read_reply(reply)

    assert (move.thought, move.said) == ("t", "")
    assert [(call.name, call.arguments) for call in move.calls] == [("find", '{"q": "x"}')]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Thought: t\nFinal Answer: Yes.\nAction: none", "Yes.\nAction: none"),
        ("FinalAnswer:\nYes.", "Yes."),
        ('Action: {"action": "Final Answer", "action_input": "Yes."}', "Yes."),
        ("Yes.", "Yes."),
        ('{"action": "buy", "count": 2}', '{"action": "buy", "count": 2}'),
        ("Two things.\nObservation: it rains", "Two things.\nObservation: it rains"),
    ],
)
def test_an_answer_is_read_however_it_is_written(reply, answer):
    move = read_reply(reply)

    assert (move.said, move.calls) == (answer, [])


WORDS = [
    "Final",
    " Answer",
    "Action",
    " Input",
    ":",
    "*",
    "\n",
    " ",
    "x" * 30,
    "{",
    "}",
    '"action"',
]


@given(st.lists(st.sampled_from([*WORDS, "Thought:", "\nFinal Answer:", "Observation:"])))
def test_what_streams_always_starts_the_answer(pieces):
    heard = []
    hear = ReAct().listener(heard.append)

    for piece in pieces:
        hear(piece)

    assert read_reply("".join(pieces)).said.startswith("".join(heard))


JSON_PIECES = [
    '"action_input"',
    '"Final Answer"',
    '"\\ud83d"',
    "[",
    "]",
    ",",
    '"',
    "\\",
    "`",
    "NaN",
]
OPENINGS = ["\nAction: ", "\nAction Input: ", '{"action": ', '{"action": "a", "action_input": ']
LONG = ["9" * 5000, "[" * 5000, '{"a":' * 5000]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*WORDS, *JSON_PIECES, *OPENINGS, *LONG]) | st.text(max_size=2)))
def test_any_reply_is_an_answer_or_one_call_that_can_be_sent(pieces):
    move = read_reply("".join(pieces))

    assert len(move.calls) <= (0 if move.said else 1)
    assert json.decode(json.encode(move.calls), type=list[ToolCall]) == move.calls
    assert json.decode(json.encode([move.said, move.thought])) == [move.said, move.thought]
