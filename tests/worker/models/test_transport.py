"""What leaves for a provider, and the bounds on what comes back."""

import random
from itertools import pairwise

import pytest

from flowpen.llm import Answer
from flowpen_worker.models.transcript import MAX_ANSWER_BYTES
from tests.support.model_caller import DONE, delta
from tests.support.model_server import Raw


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
async def test_an_answer_is_the_same_wherever_the_network_cuts_it(caller, server, end):
    words = ["data: [DONE]\n\n", "é ", "\u2028語"]
    stream = b"".join([b": comment\n", *map(delta, words), DONE]).replace(b"\n", end)
    for seed in range(10):
        cuts = sorted(random.Random(seed).sample(range(len(stream)), 25))
        server.script(Raw([stream[a:b] for a, b in pairwise([0, *cuts, None])]))
        assert await caller.ask(retries=0) == Answer("stop")
    assert caller.texts == words * 10


@pytest.mark.parametrize(
    "start", [b"", b"data: ", b'{"choices": [', b'data: {"error": ', b"data: " + b"[" * 9999]
)
async def test_noise_is_a_failure_of_the_model_and_nothing_worse(caller, server, start):
    for seed in range(10):
        server.script(Raw(start + random.Random(seed).randbytes(seed * 3)))
        assert (await caller.problem(retries=0)).code == "model_error"


async def test_an_endless_answer_is_stopped(caller, server):
    server.script(Raw(iter(lambda: delta("x" * (MAX_ANSWER_BYTES // 4 - 100)), None)))
    assert "a text of more than" in (await caller.problem()).message
    assert len(caller.texts) == 4


async def test_half_a_surrogate_pair_is_replaced(caller, server):
    server.script(Raw([delta("a\ud83d"), DONE]))
    await caller.ask()
    assert caller.texts == ["a?"]


async def test_a_response_that_never_ends_after_its_answer_is_left(caller, server):
    server.script(Raw(iter(lambda: delta("ok") + DONE, None)))
    assert (await caller.ask()).finish_reason == "stop"
