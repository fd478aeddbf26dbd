"""Dify apps: through HTTP and the sandbox here, and in its own process on graphon."""

import json
import subprocess
import uuid
from collections.abc import Callable, Sequence
from statistics import median

from bench import dify_apps
from bench.flows import Case
from bench.load import Target
from bench.peers import GRAPHON, ROOT, clean_environment
from bench.server import System
from bench.trial import Trial

CHAIN_LENGTH = 50
_WARM_UP_RUNS = 10


class Graphon(System):
    """A library with no server, so it pays for neither HTTP nor a database."""

    name = "graphon"
    peer = GRAPHON

    def serve_command(self, cases: Sequence[Case]) -> list[str]:
        return [GRAPHON.program("python"), "-I", str(ROOT / "bench/on_graphon.py")]

    def settings(self) -> dict[str, str]:
        return clean_environment(self.home)

    def deploy(self, case: Case) -> Target:
        raise NotImplementedError

    def latency_ms(self, app: dify_apps.DifyApp, case: Case, runs: int) -> float:
        questions = [f"question {uuid.uuid4()}" for _ in range(_WARM_UP_RUNS + runs)]
        asked = [{"app": app.document(), "inputs": {"query": each}} for each in questions]
        lines = subprocess.check_output(
            self.serve_command(()),
            input="\n".join(map(json.dumps, asked)),
            text=True,
            env=self.settings(),
        )
        answers = [json.loads(line) for line in lines.splitlines()]
        for question, answer in zip(questions, answers, strict=True):
            case.check(question, answer.get("error") or answer["outputs"]["answer"])
        return median(answer["seconds"] for answer in answers[_WARM_UP_RUNS:]) * 1000


def chain_ms(trial: Trial) -> float:
    app = dify_apps.template_chain(CHAIN_LENGTH)
    return _latency_ms(trial, "dify-chain", app, lambda question: question + "." * CHAIN_LENGTH)


def item_us(trial: Trial, count: int) -> float:
    """The whole call's time, shared among its items."""
    app, total = dify_apps.doubling(count), count * (count - 1)
    milliseconds = _latency_ms(trial, f"dify-{count}", app, lambda question: f"{question} {total}")
    return milliseconds * 1000 / count


def _latency_ms(
    trial: Trial, name: str, app: dify_apps.DifyApp, answer: Callable[[str], str]
) -> float:
    case, system = Case(name, lambda flow: [], answer), trial.system
    if isinstance(system, Graphon):
        return system.latency_ms(app, case, 10 * trial.effort.calls)
    case.file(system.flows).write_bytes(app.file())
    return trial.latency_ms(case)
