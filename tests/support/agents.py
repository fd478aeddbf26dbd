"""A model that follows a script of moves, for agents that run in the test process."""

import json

from flowpen.errors import RunError
from flowpen.llm import Answer, ToolCall
from tests.support.flows import ScriptedHost
from tests.support.model_server import tokens_of


def calls(*wanted, saying=""):
    """A move that asks for tools, each as (name, arguments). Text arguments go as they are."""
    return saying, [
        ToolCall(f"id-{index}", name, given if isinstance(given, str) else json.dumps(given))
        for index, (name, given) in enumerate(wanted)
    ]


def scripted(*moves):
    """Each move is an answer, `calls(...)` or a `RunError`."""
    waiting = list(moves)

    async def model(request, write):
        if isinstance(move := waiting.pop(0), RunError):
            raise move
        text, asked = (move, []) if isinstance(move, str) else move
        for token in tokens_of(text):
            write(token)
        return Answer("tool_calls" if asked else "stop", asked, input_tokens=10, output_tokens=2)

    return ScriptedHost(model)


def observations(host):
    return [turn.content for turn in host.requests[-1].messages if turn.role == "tool"]
