"""An agent's turn, and the way of a streamed token from the model's server to the client."""

import json
import time
import uuid
from collections.abc import Iterator
from statistics import median

import httpx2

from bench import flows
from bench.load import CALL_TIMEOUT_S, Target, drive
from bench.models import AGENT_MODEL, doubling_model, stamping_model
from bench.systems import LangflowApi
from bench.trial import Trial

WORDS = 50
PAUSE_S = 0.02
"""Fifty tokens a second, as a hosted model writes them."""


def turn_ms(trial: Trial) -> float:
    with doubling_model():
        target, effort = _deployed(trial), trial.effort
        drive(target, calls=2, seconds=effort.warm_up_s)
        return median(drive(target, calls=effort.calls, seconds=effort.seconds).calls_s) * 1000


def token_delay_ms(trial: Trial) -> float:
    with stamping_model(WORDS, PAUSE_S), httpx2.Client(trust_env=False) as http:
        target = _deployed(trial)
        runs = [list(_delays_s(http, target)) for _ in range(1 + trial.effort.calls)]
    return median(delay for run in runs[1:] for delay in run) * 1000


def _deployed(trial: Trial) -> Target:
    system = trial.system
    assert isinstance(system, LangflowApi)
    if not system.running:
        system.start(flows.CASES)
    return system.deploy(flows.AGENT, system.key_with_model(AGENT_MODEL))


def _delays_s(http: httpx2.Client, target: Target) -> Iterator[float]:
    url = f"http://127.0.0.1:{target.port}{target.path}?stream=true"
    body, key = (
        {"input_value": "Go", "session_id": str(uuid.uuid4())},
        {"x-api-key": target.api_key},
    )
    words, last = [], {}
    with http.stream("POST", url, json=body, headers=key, timeout=CALL_TIMEOUT_S) as response:
        for line in filter(None, response.iter_lines()):
            arrived, last = time.perf_counter(), json.loads(line)
            if last["event"] == "token":
                words += (new := last["data"]["chunk"].split())
                yield from (arrived - float(word) for word in new)
    if last.get("event") != "end":
        raise RuntimeError(f"the stream ended with {str(last)[:500]}")
    if len(words) != WORDS or target.reply_in(last["data"]["result"]).split() != words:
        raise RuntimeError(f"{len(words)} of {WORDS} words arrived, or the reply is not those")
