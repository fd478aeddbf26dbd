import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen.errors import RunError
from flowpen.events import Token
from flowpen_sandbox import frames
from flowpen_sandbox.frames import MAX_DEPTH, FrameDecoder, decode, encode, frame
from flowpen_sandbox.messages import Control, FromRun

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)

ANYTHING = msgspec.json.Decoder()
BATCH = msgspec.json.Decoder(list[FromRun])
tricky_text = st.text(alphabet='[]{}",\\aé\n')
values = st.recursive(
    st.none() | st.integers(-9, 9) | tricky_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky_text, inner, max_size=3),
    max_leaves=10,
)


def depth_of(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth_of, inner), default=0)
    return 0


@quick
@given(st.lists(st.tuples(st.integers(0, 9), st.binary(max_size=50))), st.integers(1, 70))
def test_frames_arrive_whole_however_the_stream_is_cut(sent, step):
    stream = b"".join(frame(payload, channel) for channel, payload in sent)
    decoder = FrameDecoder(50, 9)
    pieces = (stream[start : start + step] for start in range(0, len(stream), step))
    assert [found for piece in pieces for found in decoder.feed(piece)] == sent
    assert not decoder.mid_frame


@quick
@given(st.integers(0, 60), st.binary(max_size=4), st.sampled_from([list[FromRun], Control]))
def test_a_damaged_stream_gives_valid_messages_or_a_protocol_error(place, damage, kind):
    stream = frame(encode([Token("é")])) + frame(b'{"type":"eof","channel":1}')
    damaged = stream[:place] + damage + stream[place + len(damage) :]
    try:
        for _, payload in FrameDecoder(100).feed(damaged):
            message = decode(msgspec.json.Decoder(kind), payload)
            assert msgspec.json.decode(encode(message), type=kind) == message
    except RunError as error:
        assert error.problem.code == "protocol_error"


@quick
@given(values, st.integers(MAX_DEPTH - 4, MAX_DEPTH + 1))
def test_nesting_is_measured_exactly_whatever_the_strings_hold(value, wraps):
    for _ in range(wraps):
        value = [value]
    if depth_of(value) <= MAX_DEPTH:
        assert decode(ANYTHING, encode(value)) == value
    else:
        with pytest.raises(RunError, match="nested more than"):
            decode(ANYTHING, encode(value))


def test_a_frame_that_is_too_long_is_refused_from_its_header():
    with pytest.raises(RunError, match="not a frame"):
        list(FrameDecoder(100).feed(frames.HEADER.pack(0, 101)))


def test_punctuation_in_text_is_not_counted_as_values(monkeypatch):
    monkeypatch.setattr(frames, "MAX_VALUES", 10)
    assert decode(BATCH, encode([Token('",[' * 999)])) == [Token('",[' * 999)]
    with pytest.raises(RunError, match="more than 10 values"):
        decode(ANYTHING, encode([0] * 11))


def test_a_lone_surrogate_is_replaced():
    assert decode(BATCH, encode([Token("a\ud800")])) == [Token("a?")]
