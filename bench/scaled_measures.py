"""What is measured only on the scaled-out installation."""

import asyncio
import json
import subprocess
import time
from functools import partial
from statistics import median

import uvloop

from bench import flows
from bench.flows import Case
from bench.load import Target, drive
from bench.models import WORD, slow_model
from bench.scaled import ScaledOut
from bench.trial import CALLERS, Trial
from tests.support import images

STREAMS = 500
STREAMING_TENANTS = 20
RUNS_A_WORKER = 16

_CHAT = {
    "flowpen": 1,
    "nodes": {
        "ask": {"use": "chat_input"},
        "answer": {"use": "model", "with": {"prompt": "{{ ask.message }}"}},
        "say": {"use": "reply", "with": {"text": "{{ answer.text }}"}},
    },
}

# The plain alternative to a warm sandbox: the same image and engine, started for each run.
_ONE_RUN = """
import asyncio, sys
from flowpen import formats, inputs
from flowpen.events import Token
from flowpen.host import Job
from flowpen.scheduler import execute

class Printer:
    def notify(self, notice):
        if isinstance(notice, Token):
            print(notice.text, end="")

flow = formats.load(sys.stdin.buffer.read()).lower()
asyncio.run(execute(Job(flow, "", "", "", inputs.bind_inputs(flow, "hello", {})), Printer()))
"""


def against_docker_run(trial: Trial) -> float:
    """How many times quicker a warm run is, through HTTP, than a container for each run."""
    case = flows.THREE_NODES
    options = ["--rm", "--interactive", "--network=none", "--read-only", "--cap-drop=all"]
    command = ["docker", "run", *options, images.sandbox_image(), "python3", "-c", _ONE_RUN]

    def once_ms() -> float:
        start = time.perf_counter()
        file = case.file(trial.system.flows).read_bytes()
        reply = subprocess.run(command, input=file, capture_output=True, check=True).stdout
        case.check("hello", reply.decode())
        return (time.perf_counter() - start) * 1000

    return median(once_ms() for _ in range(trial.effort.calls)) / trial.latency_ms(case)


def cpu_ms(trial: Trial) -> float:
    """Also prints each cost of a three-node run that sizing needs."""
    system = _started(trial, [{}])
    load = partial(drive, system.deploy(flows.THREE_NODES), callers=CALLERS, calls=CALLERS)
    load(seconds=trial.effort.warm_up_s)
    before = system.counters()
    runs = len(load(seconds=trial.effort.seconds).calls_s)
    costs = {name: (total - before[name]) / runs for name, total in system.counters().items()}
    print(f"({'; '.join(f'{cost:,.1f} {name}' for name, cost in costs.items())}) ", end="")
    return sum(cost for name, cost in costs.items() if "CPU" in name)


def streaming_mb(trial: Trial) -> float:
    """The memory of every part, once all the runs are streaming."""
    system, words = _started(trial, [{}]), 60
    with slow_model(words, pause_s=1) as model:
        targets = [_chat(system, model, words) for _ in range(STREAMING_TENANTS)]
        return uvloop.run(_weigh_while_streaming(system, targets))


def workers_gain(trial: Trial) -> float:
    """Runs a second with four workers over that with one, when each run waits a second."""
    rates = []
    for count in 1, 4:
        system = _started(trial, [{"FLOWPEN_MAX_RUNS": str(RUNS_A_WORKER)}] * count)
        with slow_model(2, pause_s=0.5) as model:
            target, callers = _chat(system, model, 2), 6 * RUNS_A_WORKER
            drive(target, calls=callers, callers=callers)
            timings = drive(
                target, calls=callers, callers=callers, seconds=2 * trial.effort.seconds
            )
        rates.append(len(timings.calls_s) / timings.elapsed_s)
    print(f"({rates[0]:.1f} and {rates[1]:.1f} a second) ", end="")
    return rates[1] / rates[0]


def _started(trial: Trial, worker_settings: list[dict[str, str]]) -> ScaledOut:
    assert isinstance(trial.system, ScaledOut)
    trial.system.worker_settings = worker_settings
    trial.system.start(())
    return trial.system


def _chat(system: ScaledOut, model: str, words: int) -> Target:
    """A new tenant's flow that asks the model."""
    key = system.key_with_model(model)
    flow = system.request("POST", "/api/v1/flows/", key, json=_CHAT)
    case = Case("chat", lambda export: [], lambda question: WORD * words)
    return Target(case, system.port, f"/api/v1/run/{flow['id']}", key, system.reply_in)


async def _weigh_while_streaming(system: ScaledOut, targets: list[Target]) -> float:
    async def stream(target: Target) -> None:
        nonlocal ended
        reader, writer = await asyncio.open_connection("127.0.0.1", target.port)
        body = json.dumps({"input_value": "hello", "stream": True})
        head = f"x-api-key: {target.api_key}\r\nContent-Type: application/json\r\nConnection: close"
        writer.write(
            f"POST {target.path} HTTP/1.1\r\nHost: bench\r\n{head}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        heard = await reader.readuntil(b'"event":"token"')
        await all_streaming.wait()
        heard += await reader.read()
        ended = True
        events = [json.loads(line) for line in heard.splitlines() if line.startswith(b'{"event"')]
        tokens = [event["data"]["chunk"] for event in events if event["event"] == "token"]
        target.case.check("hello", "".join(tokens))
        writer.close()

    ended, all_streaming = False, asyncio.Barrier(STREAMS + 1)
    async with asyncio.TaskGroup() as tasks:
        for number in range(STREAMS):
            tasks.create_task(stream(targets[number % len(targets)]))
        await all_streaming.wait()
        memory_mb = await asyncio.to_thread(system.memory_mb)
        if ended:
            raise RuntimeError("some runs had ended before all were weighed")
    return memory_mb
