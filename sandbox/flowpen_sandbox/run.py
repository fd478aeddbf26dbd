"""The worker's end of one run: it passes the run's notices and calls to the real host."""

import asyncio
import logging
from functools import partial
from typing import Any

import msgspec

from flowpen.errors import FlowpenError, Problem, RunError
from flowpen.events import Log
from flowpen.host import Host, Job, Outcome
from flowpen_sandbox import Dial
from flowpen_sandbox.bytecode import Bytecode
from flowpen_sandbox.frames import MAX_MESSAGE, FrameDecoder, ProtocolError, decode, encode, frame
from flowpen_sandbox.limits import MB, Limits
from flowpen_sandbox.messages import (
    MAX_CALLS,
    Call,
    Cancel,
    Compiled,
    Connect,
    Finished,
    FromRun,
    Part,
    Result,
    Work,
)
from flowpen_sandbox.mux import Channel
from flowpen_sandbox.relay import Relay

log = logging.getLogger(__name__)

MESSAGES_PER_TURN = 256
"""After so many, other runs get the event loop."""
LINGER_S = 1.0
"""How long what a finished run wrote to the network may take to leave."""
MAX_REFUSALS = 100
"""How many different refused connections a run's log shows."""

_EXITED = Problem("crashed", "the run's process exited before the flow ended")
_BATCH = msgspec.json.Decoder(list[FromRun])


class Run:
    def __init__(self, channel: Channel, host: Host, limits: Limits, dial: Dial) -> None:
        self.over = False
        self._channel = channel
        self._host = host
        self._limits = limits
        self._dial = dial
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._relays: set[Relay] = set()
        self._refusals: list[str] = []
        self._failure: Problem | None = None
        self._bytes = 0
        self._messages = 0

    async def serve(self, job: Job, bytecode: Bytecode) -> Finished:
        """Send the job, and serve the run until it finishes or fails."""
        work = bytecode.work_for(job)
        self._channel.write(frame(encode(work)))
        finished = None
        try:
            async with asyncio.timeout(self._limits.run_timeout_s):
                finished = await self._read(work, bytecode)
            await self._linger()
            return self._with_refusal(finished)
        except TimeoutError:
            problem = self._limits.out_of_time()
        except RunError as error:
            problem = error.problem
        finally:
            if finished is None:
                self._channel.close()
            await self._stop_tasks()
        return Finished(Outcome(error=problem), tidy=False)

    def connect(self, channel: Channel, request: Connect) -> None:
        relay = Relay(channel, request, self._dial, self._note_refusal)
        self._relays.add(relay)
        relay.task.add_done_callback(lambda _: self._relays.discard(relay))

    def _note_refusal(self, problem: Problem) -> None:
        if problem.message not in self._refusals and len(self._refusals) < MAX_REFUSALS:
            self._refusals.append(problem.message)
            self._host.notify(Log(problem.message))

    def _with_refusal(self, finished: Finished) -> Finished:
        """Some clients, such as httpx's async one, drop the reason why a connection failed."""
        error = finished.outcome.error
        if error and self._refusals and not any(text in error.message for text in self._refusals):
            message = f"{error.message}. Before that, a connection failed: {self._refusals[-1]}"
            finished.outcome.error = Problem(error.code, message, error.node)
        return finished

    async def _read(self, work: Work, bytecode: Bytecode) -> Finished:
        is_compiling = None in work.bytecode
        frames = FrameDecoder(MAX_MESSAGE)
        while data := await self._channel.read():
            self._bytes += len(data)
            for _, payload in frames.feed(data):
                for message in decode(_BATCH, payload):
                    if isinstance(message, Finished):
                        return message
                    if is_compiling:
                        is_compiling = False
                        bytecode.keep(work.job, message)
                    else:
                        await self._handle(message)
            self._check_output()
        problem = await asyncio.shield(self._channel.ended) or _EXITED
        if problem.code == _EXITED.code and frames.mid_frame:
            problem = Problem("protocol_error", "the run sent bytes that are not a frame")
        return Finished(Outcome(error=self._failure or problem), tidy=True)

    async def _handle(self, message: FromRun) -> None:
        self._messages += 1
        if isinstance(message, Call):
            if message.id in self._calls or len(self._calls) >= MAX_CALLS:
                raise ProtocolError("the run made too many calls at once")
            self._calls[message.id] = asyncio.create_task(self._call(message))
            await asyncio.sleep(0)  # The host sees the call before any later notice.
        elif isinstance(message, Cancel):
            if task := self._calls.pop(message.id, None):
                task.cancel()
        elif isinstance(message, Compiled):
            raise ProtocolError("the run sent bytecode out of turn")
        elif not isinstance(message, Finished):
            self._host.notify(message)
        if self._messages % MESSAGES_PER_TURN == 0:
            self._check_output()
            await asyncio.sleep(0)

    def _check_output(self) -> None:
        limits = self._limits
        if self._bytes > limits.output_mb * MB or self._messages > limits.max_events:
            problem = limits.out_of_output()
            raise RunError(problem.message, code=problem.code)

    async def _call(self, call: Call) -> None:
        try:
            value = await self._host.call(call.request, partial(self._send_part, call.id))
            result = Result(call.id, value)
        except FlowpenError as error:
            result = Result(call.id, error=error.problem)
        except Exception:
            log.exception("the broker failed on a %s", type(call.request).__name__)
            result = Result(call.id, error=Problem("internal_error", "the server failed a request"))
        if self._calls.pop(call.id, None):
            self._send(result)

    def _send_part(self, call_id: int, value: Any) -> None:
        self._send(Part(call_id, value))

    def _send(self, message: Part | Result) -> None:
        # Answers that the run does not read would pile up here, so they count as its memory.
        if len(self._channel.backlog) > min(self._limits.memory_mb, self._limits.output_mb) * MB:
            self._failure = Problem("memory_limit", "the run left too many answers unread")
            self._channel.close()
        self._channel.write(frame(encode(message)))

    async def _linger(self) -> None:
        if self._relays:
            waits = [asyncio.create_task(relay.sent.wait()) for relay in self._relays]
            await asyncio.wait(waits, timeout=LINGER_S)

    async def _stop_tasks(self) -> None:
        self.over = True
        if tasks := [*self._calls.values(), *(relay.task for relay in self._relays)]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=LINGER_S)
