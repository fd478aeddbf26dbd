"""Builds the tests' own RAGFlow canvases, and holds conversations with them in the test process."""

import json
from dataclasses import dataclass, field

from flowpen import formats
from flowpen.knowledge.requests import Search
from flowpen.pauses import Reply, Resume
from flowpen.tools.grants import Fetch
from tests.support.flows import ScriptedHost, run


def part(kind, /, *downstream, inside=None, **params):
    component = {"obj": {"component_name": kind, "params": params}, "downstream": list(downstream)}
    return component | ({"parent_id": inside} if inside else {})


def says(text, *downstream, **more):
    return part("Message", *downstream, content=[text], **more)


def asks(prompt, *downstream, **more):
    return part("Agent", *downstream, prompts=[{"role": "user", "content": prompt}], **more)


def when(selector, operator, value, then, otherwise, **more):
    case = {"items": [{"cpn_id": selector, "operator": operator, "value": value}], "to": [then]}
    conditions = [case | {"logical_operator": "and"}]
    return part("Switch", then, otherwise, conditions=conditions, end_cpn_ids=[otherwise], **more)


def sets(variable, operator, parameter, *downstream, **more):
    change = {"variable": variable, "operator": operator, "parameter": parameter}
    return part("VariableAssigner", *downstream, variables=[change], **more)


def canvas(parts=None, /, env=None, **named):
    """Unless there is a `begin`, it leads to the first component."""
    parts = (parts or {}) | named
    variables = {name: {"type": "", "value": value} for name, value in (env or {}).items()}
    components = {"begin": part("Begin", next(iter(parts))), **parts}
    return {"components": components, "variables": variables}


def load(document):
    return formats.load(json.dumps(document).encode())


def hit(text, document="manual.md"):
    scores = dict.fromkeys(("score", "keyword_score", "vector_score"), 0.9)
    places = {"document": document, "document_id": document, "base": "b", "base_id": "b"}
    return {"id": text, "text": text, "place": "", "position": 0, **places, **scores}


async def parrot(request, write):
    write(request.messages[-1].content)
    return "stop"


def answering(*answers):
    """A model that gives these answers in turn, or raises them."""
    waiting = list(answers)

    async def model(request, write):
        if isinstance(answer := waiting.pop(0), Exception):
            raise answer
        write(answer)
        return "stop"

    return model


@dataclass
class Host(ScriptedHost):
    search: object = lambda request: []
    web: object = lambda request: "page"
    searches: list = field(default_factory=list)
    fetches: list = field(default_factory=list)

    async def call(self, request, on_part):
        if isinstance(request, Search):
            self.searches.append(request)
            return self.search(request)
        if isinstance(request, Fetch):
            self.fetches.append(request)
            on_part({"status": 200, "headers": [["content-type", "text/plain"]]})
            return on_part(self.web(request).encode())
        return await super().call(request, on_part)

    @property
    def chats(self):
        """What the model was sent each time, as pairs of role and text."""
        asked = [request for request in self.requests if hasattr(request, "messages")]
        return [[(turn.role, turn.content) for turn in request.messages] for request in asked]


class Conversation:
    def __init__(self, document, model=parrot, *, tweaks=None, variables=None, **stand_ins):
        self.flow = load(document).lower(tweaks)
        self.history, self.state, self.variables = [], {}, variables
        self._new_host = lambda: Host(model, list(self.history), **stand_ins)

    async def say(self, text=None, /, **inputs):
        self._given = text, inputs
        return await self._run()

    async def fill(self, **values):
        return await self._run(resume=Resume(self.host.outcome.snapshot, Reply(values)))

    async def _run(self, **more):
        (text, inputs), self.host = self._given, self._new_host()
        more |= {"variables": self.variables, "state": self.state}
        await run(self.flow, text, inputs=inputs, host=self.host, **more)
        self.history += self.host.stored
        self.state = self.state | self.host.outcome.state
        return self.host


async def reply(document, text="hi", **options):
    host = await Conversation(document, **options).say(text)
    assert host.error is None, host.error
    return host.text
