"""One run: drives its frames, starting each node as soon as it is ready."""

import asyncio
import copy
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from contextlib import contextmanager
from functools import partial
from inspect import isawaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from flowpen import registry
from flowpen.bindings import evaluate_all
from flowpen.component import Component, Outputs, current_context
from flowpen.errors import RunError
from flowpen.events import Log, NodeFinished, NodeStarted
from flowpen.failures import failure_of, is_cancellation
from flowpen.flow import ARGUMENTS, ERROR_PORT, INPUTS, RUN, STATE, TOOLS_PORT, VARIABLES, Node
from flowpen.host import Host, Job, Notice, Outcome
from flowpen.lifetime import Lifetime
from flowpen.needs import require_programs
from flowpen.objects import objects_as_text
from flowpen.pauses import Pause, Reply, Step
from flowpen.plan import Plan
from flowpen.scheduler.alarm import alarm
from flowpen.scheduler.frame import Frame, Scope
from flowpen.scheduler.responder import Responder
from flowpen.values import cut, plain, preview

if TYPE_CHECKING:
    from flowpen.scheduler.journal import Journal

# Previews of every round of a long loop would swamp the event log.
_ROUNDS_WITH_PREVIEWS = 100
_MAX_LOG_LENGTH = 20_000
_NO_STEP = (None, False)


async def execute(job: Job, host: Host) -> Outcome:
    lifetime = Lifetime()
    try:
        return await _execute(job, host, lifetime)
    finally:
        await lifetime.end()


async def _execute(job: Job, host: Host, lifetime: Lifetime) -> Outcome:
    objects_as_text.set(job.flow.objects_as_text)
    run = _Run(job, host, lifetime)
    try:
        require_programs(job.flow)
        if run.journal:
            outputs = await _until_paused(run, run.journal)
            if outputs is None:
                return run.paused(run.journal)
        else:
            outputs = await run.run_frame(run.root)
        written = {name: _written(name, value) for name, value in outputs.items()}
        return Outcome(written, state=run.changed_state())
    except RunError as error:
        return Outcome(error=error.problem)


async def _until_paused(run: "_Run", journal: "Journal") -> Outputs | None:
    work = asyncio.create_task(run.run_frame(run.root))
    rest = asyncio.create_task(journal.come_to_rest())
    rest.add_done_callback(lambda _: work.cancel())
    try:
        await asyncio.wait([work])
    finally:
        rest.cancel()
    return None if journal.asked and work.cancelled() else work.result()


def _written(name: str, value: Any) -> Any:
    try:
        return plain(value)
    except (RunError, TypeError, ValueError, RecursionError) as error:
        message = f"the output '{name}' cannot be written as JSON: {error}"
        raise RunError(message, code="invalid_value") from None


def _unheard(notice: Notice) -> None:
    """It was reported before the run paused."""


class _Run:
    def __init__(self, job: Job, host: Host, lifetime: Lifetime) -> None:
        self.job = job
        self.host = host
        self.shared: dict[str, Any] = {}
        facts = {"id": job.run_id, "flow_id": job.flow_id, "session_id": job.session_id}
        self.lifetime = lifetime
        self.state = {spec.name: job.state.get(spec.name, spec.default) for spec in job.flow.state}
        self.journal: Journal | None = None
        if job.flow.graph.can_pause():
            from flowpen.scheduler import journal

            self.journal = journal.Journal(job.resume)
            self.state |= self.journal.state
        given = {INPUTS: job.inputs, VARIABLES: job.variables, RUN: facts, STATE: self.state}
        self.root = Frame(Plan(job.flow.graph), given)
        heard = self.journal.said if self.journal else 0
        self.responder = Responder(self.root, host, job.flow.reply_separator, heard)
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    def changed_state(self) -> Outputs:
        return {
            spec.name: _written(spec.name, value)
            for spec in self.job.flow.state
            if spec.lasts == "conversation"
            and (value := self.state[spec.name]) is not self.job.state.get(spec.name, spec.default)
        }

    def paused(self, journal: "Journal") -> Outcome:
        assert journal.asked
        own = {
            each.name: self.state[each.name] for each in self.job.flow.state if each.lasts == "run"
        }
        snapshot = journal.snapshot(own, max(self.responder.length, journal.said))
        return Outcome(state=self.changed_state(), pause=journal.asked[1], snapshot=snapshot)

    def on_loop(self, function: Callable[..., None], *arguments: Any) -> None:
        if threading.get_ident() == self._thread:
            function(*arguments)
        else:
            self._loop.call_soon_threadsafe(function, *arguments)

    async def run_frame(self, frame: Frame, owner: str = "") -> Outputs:
        try:
            # A node that is ready alone needs no task, which makes chains cheap.
            while len(frame.ready) == 1:
                await self._run_node(frame, frame.ready.popleft())
            if frame.ready:
                await self._run_concurrently(frame)
            find = partial(evaluate_all, frame.plan.graph.outputs, frame.lookup)
            if self.journal and owner:
                return self.journal.round_outputs((owner, frame.round), find)
            return find()
        finally:
            frame.closed = True

    async def _run_concurrently(self, frame: Frame) -> None:
        async def run_onwards(node: Node) -> None:
            await self._run_node(frame, node)
            while frame.ready:
                node = frame.ready.popleft()
                start_ready()
                await self._run_node(frame, node)

        def start_ready() -> None:
            while frame.ready:
                tasks.create_task(run_onwards(frame.ready.popleft()))

        try:
            async with asyncio.TaskGroup() as tasks:
                start_ready()
        except ExceptionGroup as errors:
            # Before Python 3.11.4, what `except*` raises is wrapped in a group again.
            if all(isinstance(error, RunError) for error in errors.exceptions):
                raise errors.exceptions[0] from None
            raise

    async def _run_node(self, frame: Frame, node: Node) -> None:
        step, has_started = self.journal.begin((node.id, frame.round)) if self.journal else _NO_STEP
        report = _unheard if step and step.is_over else self.host.notify
        if not has_started:
            report(NodeStarted(node.id, frame.round))
        finished = NodeFinished(node.id, "cancelled", frame.round)
        started = perf_counter()
        try:
            outputs = await (self._run_noted(frame, node, step) if step else self._run(frame, node))
            finished.status = "succeeded"
            if not frame.round or max(frame.round) < _ROUNDS_WITH_PREVIEWS:
                finished.outputs = preview(outputs)
        except RunError as error:
            finished.status, finished.error = "failed", error.problem.message
            if node.on_error == "fail":
                raise
            outputs = {**node.defaults, ERROR_PORT: plain(error.problem)}
        finally:
            finished.elapsed_ms = int((perf_counter() - started) * 1e6) / 1e3
            if not (self.journal and self.journal.asked):
                report(finished)
        routed = finished.status == "failed" and node.on_error == "route"
        for skipped in frame.finish(node, outputs, routed=routed):
            report(NodeFinished(skipped.id, "skipped", frame.round))
        self.responder.advance()

    def _run(self, frame: Frame, node: Node) -> Awaitable[Outputs]:
        return (self._offer_tools if node.tool_mode else self._run_with_retries)(frame, node)

    async def _run_noted(self, frame: Frame, node: Node, step: Step) -> Outputs:
        assert self.journal
        is_leaf = node.body is None or node.tool_mode
        if is_leaf and (error := step.error):
            raise RunError(error.message, code=error.code, node=error.node)
        try:
            if is_leaf and step.outputs is None:
                with self.journal.at_work():
                    step.outputs = await self._run(frame, node)
            outputs: Outputs = step.outputs if is_leaf else await self._run(frame, node)
        except RunError as failure:
            step.error, step.is_over = failure.problem, True
            raise
        step.is_over = True
        return outputs

    async def _offer_tools(self, frame: Frame, node: Node) -> Outputs:
        from flowpen.scheduler.tool_mode import tools_from

        offers = node.tool_mode.offers if node.tool_mode else None
        if offers is None:
            context = _NodeContext(self, frame, node)
            with _as_node(context):
                offers = await context.configured().offers(context)
        return {TOOLS_PORT: tools_from(node, offers, frame, self._run_aside)}

    async def _run_aside(self, host: Host, frame: Frame, node: Node) -> Outputs:
        aside = copy.copy(self)
        aside.host, aside.journal = host, None
        return await aside._run_with_retries(frame, node)

    async def _run_with_retries(self, frame: Frame, node: Node) -> Outputs:
        context = _NodeContext(self, frame, node)
        if node.retry:
            for attempt in range(1, node.retry.times + 1):
                try:
                    return await _attempt(context)
                except RunError as error:
                    context.log(f"Attempt {attempt} failed: {error.problem.message}")
                    await asyncio.sleep(node.retry.delay_s)
        return await _attempt(context)


async def _attempt(context: "_NodeContext") -> Outputs:
    node = context.node
    with _as_node(context):
        component = context.configured()
        if node.timeout_s:
            return await _in_time(component, context, node.timeout_s)
        result = component.run(context)
        return await result if isawaitable(result) else result


@contextmanager
def _as_node(context: "_NodeContext") -> Iterator[None]:
    """Whatever goes wrong inside is the node's failure."""
    token = current_context.set(context)
    try:
        yield
    except BaseException as error:
        if is_cancellation(error):
            raise
        raise failure_of(error, context.node.id) from None
    finally:
        current_context.reset(token)


async def _in_time(component: Component, context: "_NodeContext", seconds: float) -> Outputs:
    deadline, started = asyncio.timeout(seconds), perf_counter()

    def is_late() -> bool:
        return deadline.expired() or perf_counter() - started >= seconds

    try:
        with alarm(seconds):
            result = component.run(context)
        async with deadline:
            outputs = await result if isawaitable(result) else result
        if not is_late():
            return outputs
    except Exception:
        if not is_late():
            raise
    message = f"did not finish within {seconds:g} s"
    raise RunError(message, code="node_timeout", node=context.node.id)


class _NodeContext:
    def __init__(self, run: _Run, frame: Frame, node: Node) -> None:
        self.node = node
        self.job = run.job
        self.host = run.host
        self.shared = run.shared
        self.lifetime = run.lifetime
        self._run = run
        self._frame = frame

    def configured(self) -> Component:
        node, frame, journal = self.node, self._frame, self._run.journal
        if journal and node.body:
            find = partial(evaluate_all, node.inputs, frame.lookup)
            inputs = journal.fields((node.id, frame.round), find)
        else:
            inputs = evaluate_all(node.inputs, frame.lookup)
        return registry.load(node.component).configured(node.params | inputs)

    async def ask(self, pause: Pause) -> Reply:
        if not self._run.journal or self.node.component != "ask":
            raise RunError(
                "only an `ask` node can pause, and not inside a tool", code="invalid_flow"
            )
        return await self._run.journal.ask((self.node.id, self._frame.round), pause)

    @property
    def state(self) -> MutableMapping[str, Any]:
        return self._frame.holder(STATE).outputs[STATE]

    @property
    def wanted(self) -> set[str]:
        return self._frame.plan.wanted[self.node.id]

    @property
    def arguments(self) -> Outputs:
        return self._frame.outputs.get(ARGUMENTS, {})

    def progress(self, message: str, done: float | None = None, total: float | None = None) -> None:
        if report := getattr(self.host, "progress", None):
            self._run.on_loop(report, str(message), done, total)
        else:
            self.log(message)

    def log(self, message: str) -> None:
        text = cut(message, _MAX_LOG_LENGTH).encode(errors="replace").decode()
        self._run.on_loop(self.host.notify, Log(text, self.node.id))

    def stream(self, output: str, text: str) -> None:
        # Words that are out cannot be taken back, as a retry or a default would need.
        if not self.node.retry and self.node.on_error == "fail":
            self._run.on_loop(self._add_piece, output, text)

    def _add_piece(self, output: str, text: str) -> None:
        self._frame.add_piece(self.node, output, text)
        self._run.responder.streaming = True
        self._run.responder.advance()

    async def run_flow(self, job: Job, host: Host) -> Outcome:
        # A task of its own keeps its context variables apart, and lets events and time-outs by.
        return await asyncio.create_task(_execute(job, host, self.lifetime))

    async def run_body(self, index: int, values: Outputs, own: Outputs | None = None) -> Outputs:
        parent = self._frame
        plan = parent.plan.bodies[self.node.id]
        given: dict[str, Any] = {self.node.id: values}
        if own:
            given[STATE] = Scope(own, self.state)
            if journal := self._run.journal:
                journal.follow((self.node.id, (*parent.round, index)), own)
        frame = Frame(plan, given, parent, (*parent.round, index))
        if plan.speakers:
            parent.rounds.setdefault(self.node.id, deque()).append(frame)
        # A body that never waits would otherwise hold back events and time-outs.
        await asyncio.sleep(0)
        return await self._run.run_frame(frame, self.node.id)
