"""Builds and runs the tests' own flows, in the test process and against a scripted host."""

import textwrap
from dataclasses import dataclass, field

import msgspec

from flowpen import formats
from flowpen.events import Log, NodeFinished, Token
from flowpen.host import ChatMessage, HistoryRequest, Job, Outcome
from flowpen.inputs import bind_inputs
from flowpen.llm import Answer, ChatRequest
from flowpen.scheduler import execute


def flow_file(text):
    """The bytes of a flow file, from indented YAML without the version line."""
    return f"flowpen: 1\n{textwrap.dedent(text)}".encode()


def flow(text, tweaks=None):
    return formats.load(flow_file(text)).lower(tweaks)


def python_flow(code, **values):
    """A flow of one `python` node called `code`, whose `result` is the flow's `result`."""
    node = {"use": "python", "code": textwrap.dedent(code), "with": values}
    document = {"flowpen": 1, "nodes": {"code": node}, "outputs": {"result": "{{ code.result }}"}}
    return formats.from_document(document).lower()


def job(lowered, text=None, inputs=None, variables=None):
    bound = bind_inputs(lowered, text, inputs or {})
    return Job(lowered, "run-1", "flow-1", "session-1", bound, variables or {})


async def echo_model(request, write):
    for word in request.messages[-1].content.split(" "):
        write(word + " ")
    return "stop"


@dataclass
class ScriptedHost:
    """Records all that a run sends. Everything passes through JSON, as it does on the wire."""

    model: object = echo_model
    history: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    outcome: Outcome = None

    def notify(self, notice):
        self.notices.append(_through_json(notice))

    async def call(self, request, on_part):
        self.requests.append(request := _through_json(request))
        if isinstance(request, ChatRequest):
            answer = await self.model(request, on_part)
            return msgspec.to_builtins(answer if isinstance(answer, Answer) else Answer(answer))
        assert isinstance(request, HistoryRequest)
        messages = self.history + (self.stored if request.include_this_run else [])
        found = [message for message in messages if request.matches(message)]
        return [message.as_record() for message in found[max(0, len(found) - request.limit) :]]

    def of_type(self, kind):
        return [notice for notice in self.notices if isinstance(notice, kind)]

    @property
    def stored(self):
        return self.of_type(ChatMessage)

    @property
    def tokens(self):
        return [token.text for token in self.of_type(Token)]

    @property
    def text(self):
        return "".join(self.tokens)

    @property
    def logs(self):
        return [log.message for log in self.of_type(Log)]

    @property
    def statuses(self):
        return {event.node: event.status for event in self.of_type(NodeFinished)}

    @property
    def outputs(self):
        assert self.outcome.error is None, self.outcome.error
        return self.outcome.outputs

    @property
    def error(self):
        return self.outcome.error


def _through_json(value):
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


async def run(source, text=None, *, inputs=None, variables=None, host=None, **given):
    """Run a `Flow`, or YAML as `flow` takes it. `given` are fields of its job."""
    lowered = _through_json(flow(source) if isinstance(source, str) else source)
    host = host or ScriptedHost()
    work = msgspec.structs.replace(job(lowered, text, inputs, variables), **given)
    host.outcome = _through_json(await execute(work, host))
    return host
