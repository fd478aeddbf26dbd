import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen_worker.model_errors import ModelFailure
from flowpen_worker.model_reply import MAX_TEXT_CHARS, EventSplitter, Reply

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
line = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1).map(
    lambda text: b"x" + text.encode()
)


@quick
@given(
    events=st.lists(st.lists(line, min_size=1, max_size=3), max_size=5),
    end=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    cuts=st.lists(st.integers(0, 200)),
)
def test_events_are_the_same_wherever_the_network_cuts_them(events, end, cuts):
    stream = b"".join(
        b": comment" + end + b"".join(b"data: " + text + end for text in lines) + end
        for lines in events
    )
    splitter = EventSplitter()
    pieces = [stream[a:b] for a, b in pairwise([0, *sorted(cuts), None])]
    found = [event for piece in pieces for event in splitter.feed(piece)]
    assert found == [b"\n".join(lines) for lines in events]


@quick
@given(st.sampled_from([b"", b"data: ", b'{"choices": [', b'data: {"error": ']), st.binary())
def test_noise_is_a_failure_of_the_model_and_nothing_worse(start, noise):
    reply = Reply(lambda _: None)
    with pytest.raises(ModelFailure):
        reply.feed(start + noise)
        reply.end()
        reply.completion()


def test_an_endless_answer_is_stopped():
    piece = "x" * (MAX_TEXT_CHARS // 4)
    event = f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n".encode()
    texts = []
    with pytest.raises(ModelFailure, match="a text of more than"):
        Reply(texts.append).feed(event * 5)
    assert len(texts) == 4
