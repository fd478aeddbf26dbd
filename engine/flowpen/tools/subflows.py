"""A stored flow that runs inside another, as a node or as a tool."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from flowpen.component import Context, Outputs
from flowpen.errors import BadInput, RunError
from flowpen.events import Token
from flowpen.flow import InputSpec
from flowpen.host import Callee, ChatMessage, Host, Notice, Request, callee_key
from flowpen.inputs import bind_inputs, text_takers
from flowpen.limits import MAX_FLOW_DEPTH
from flowpen.tools.flow_parameters import by_parameter, schema_of
from flowpen.tools.results import Json, Part, Text
from flowpen.tools.spec import ToolSpec
from flowpen.tools.tool import Call, Tool, invoke

_TOO_DEEP = "flow_depth"

# Not a fact of the job, since flows at several depths share a provider's tools.
_depth = ContextVar("flow_depth", default=0)


class Answer(Struct):
    text: str
    outputs: Outputs
    parts: list[Part]


@dataclass(frozen=True)
class SubFlow:
    context: Context
    name: str
    version: int
    text: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    """With `text`, what the author has set."""

    @cached_property
    def callee(self) -> Callee:
        return self.context.job.callees[callee_key(self.name, self.version)]

    def spec(self) -> ToolSpec:
        about = self.callee.description or f"Runs the flow '{self.callee.name}'."
        return ToolSpec(self.callee.name, about, schema_of(self._open_inputs))

    def as_tool(self) -> Tool:
        async def run(arguments: Outputs, call: Call) -> list[Part]:
            return (await self._run(arguments, call, lambda piece: None)).parts

        return Tool(self.spec(), run)

    async def run_for_node(self) -> Answer:
        """Its nodes are the progress of the call that the node runs for, or else of a new one."""
        context, answers = self.context, []

        def stream(piece: str) -> None:
            context.stream("text", piece)

        if context.arguments:
            return await self._run(context.arguments, context.host, stream)

        async def run(arguments: Outputs, call: Call) -> list[Part]:
            answers.append(await self._run({}, call, stream))
            return answers[0].parts

        if isinstance(context.host, Call):
            await run({}, context.host)
        else:
            await invoke(context, Tool(ToolSpec(self.callee.name), run), {})
        return answers[0]

    @cached_property
    def _open_inputs(self) -> dict[str, InputSpec]:
        flow = self.callee.flow
        taken = {spec.name for spec in text_takers(flow)} if self.text is not None else set()
        left = [
            spec
            for spec in flow.inputs
            if spec.name not in taken and not {spec.name, spec.title} & self.inputs.keys()
        ]
        return by_parameter(left)

    async def _run(self, arguments: Outputs, host: Host, stream: Callable[[str], None]) -> Answer:
        callee, depth = self.callee, _depth.get() + 1
        if depth > MAX_FLOW_DEPTH:
            message = f"the flow '{callee.name}' would run inside more than {MAX_FLOW_DEPTH} others"
            raise RunError(message, code=_TOO_DEEP)
        filled = {self._open_inputs[name].name: value for name, value in arguments.items()}
        try:
            inputs = bind_inputs(callee.flow, self.text, self.inputs | filled)
        except BadInput as error:
            message = f"the flow '{callee.name}': {error.problem.message}"
            raise RunError(message, code="invalid_arguments") from None
        own = {"flow": callee.flow, "flow_id": callee.id, "inputs": inputs, "state": {}}
        listener, token = _Listener(host, stream), _depth.set(depth)
        try:
            job = structs.replace(self.context.job, **own)
            outcome = await self.context.run_flow(job, listener)
        finally:
            _depth.reset(token)
        if problem := outcome.error:
            where = f" at '{problem.node}'" if problem.node else ""
            prefix = (
                "" if problem.code == _TOO_DEEP else f"the flow '{callee.name}' failed{where}: "
            )
            raise RunError(prefix + problem.message, code=problem.code)
        text = "".join(listener.reply)
        return Answer(text, outcome.outputs, _parts_of(callee, text, outcome.outputs))


@dataclass
class _Listener:
    """Keeps a sub-flow's reply, which is its result and no part of the conversation."""

    host: Host
    stream: Callable[[str], None]
    reply: list[str] = field(default_factory=list)

    def notify(self, notice: Notice) -> None:
        if isinstance(notice, Token):
            self.reply.append(notice.text)
            self.stream(notice.text)
        elif not isinstance(notice, ChatMessage):
            self.host.notify(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        return await self.host.call(request, on_part)


def _parts_of(callee: Callee, text: str, outputs: Outputs) -> list[Part]:
    spoken = {spec.name for spec in callee.flow.outputs if spec.kind == "chat"}
    values = {name: value for name, value in outputs.items() if name not in spoken}
    parts: list[Part] = [Text(text)] if text or not values else []
    return [*parts, Json(values)] if values else parts
