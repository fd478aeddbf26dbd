"""ReAct, for models that cannot call functions: tools are described and asked for in text."""

import json
import re
from dataclasses import dataclass
from typing import Any

from flowpen.agents.strategy import Move, OnText, with_instructions
from flowpen.llm import Answer, ChatRequest, ToolCall, Turn
from flowpen.structured import first_json
from flowpen.tools.spec import ToolSpec

_WITH_TOOLS = """You can use these tools. Each has a name, a purpose and its parameters' schema.

{tools}

Always begin your reply with "Thought:". To use any tool, write in this form and then stop:

Thought: ...
Action: {example}

Its result comes back after "Observation:". Once you can answer, write "Final Answer:" at the \
start of a line, and the answer."""
_WITHOUT_TOOLS = 'Write "Final Answer:", and then your answer.'

_LABEL = r"^[ \t*#>]{{0,8}}(?:{})[ \t*]{{0,4}}[:\uff1a][*]{{0,2}}"
_FLAGS = re.IGNORECASE | re.MULTILINE
_TURNING = re.compile(_LABEL.format("(?P<final>Final ?Answer)|Action"), _FLAGS)
_INPUT = re.compile(_LABEL.format("Action[ _]?Input"), _FLAGS)
_THOUGHT = re.compile(_LABEL.format("Thought"), _FLAGS)
_OBSERVATION = re.compile(_LABEL.format("Observation"), _FLAGS)
_LONGEST_LABEL = 32
_FINAL = re.compile(r"final[ _]?answer", re.IGNORECASE)


@dataclass(frozen=True)
class ReAct:
    stops: bool = True
    """Whether the server is asked to stop before a result that the model makes up."""

    def offer(self, request: ChatRequest, tools: list[ToolSpec]) -> ChatRequest:
        rules = _rules_for(tools) if tools else _WITHOUT_TOOLS
        request.messages = with_instructions(_as_text(request.messages), rules)
        if self.stops:
            request.options = {"stop": ["\nObservation:"]} | request.options
        return request

    def listener(self, say: OnText) -> OnText:
        return _Listener(say).hear

    def read(self, text: str, answer: Answer) -> Move:
        return read_reply(text)


def _rules_for(tools: list[ToolSpec]) -> str:
    """The example is of a real tool, because small models copy a placeholder word for word."""
    lines = (
        f"{tool.name}: {' '.join(tool.description.split())} {_json(tool.parameters)}"
        for tool in tools
    )
    blanks = ", ".join(f"{_json(name)}: ..." for name in tools[0].parameters.get("required", ()))
    example = f'{{"action": {_json(tools[0].name)}, "action_input": {{{blanks}}}}}'
    return _WITH_TOOLS.format(tools="\n".join(lines), example=example)


def read_reply(text: str) -> Move:
    """Whichever comes first counts: an action or the answer. Text with neither is the answer."""
    turning = _TURNING.search(text)
    before, after = (text[: turning.start()], text[turning.end() :]) if turning else ("", text)
    thought = _THOUGHT.sub("", before).strip()
    if turning and turning["final"]:
        return Move(after.lstrip(), thought, [])
    after = _OBSERVATION.split(after, maxsplit=1)[0]
    if (labelled := _INPUT.search(after)) and turning:
        name, written = after[: labelled.start()], after[labelled.end() :].strip()
        given = first_json(written) if written[:1] in ("{", "`") else None
        given = written.strip('"') if given is None else given
    elif isinstance(blob := first_json(after), dict) and "action" in blob:
        if not (turning or "action_input" in blob):
            return Move(text.strip(), "", [])
        name, given = str(blob["action"]), blob.get("action_input", {})
    elif turning:
        name, given = after.strip().partition("\n")[0], {}
    else:
        return Move(_THOUGHT.sub("", text).strip(), "", [])
    name, arguments = name.strip(" \t\r\n`*\"'"), given if isinstance(given, str) else _json(given)
    if _FINAL.fullmatch(name):
        return Move(arguments, thought, [])
    return Move("", thought, [ToolCall("react", name, arguments)])


class _Listener:
    """Passes on what follows "Final Answer:"."""

    def __init__(self, say: OnText) -> None:
        self._say = say
        self._line = ""
        """The start of the line that is being written."""
        self._state = "thinking"

    def hear(self, piece: str) -> None:
        if self._state == "thinking":
            text = self._line + piece
            turning = _TURNING.search(text)
            # More asterisks may follow a label that ends the text.
            if not turning or turning.end() == len(text):
                self._line = text.rpartition("\n")[2][:_LONGEST_LABEL]
                return
            self._state, piece = "starting" if turning["final"] else "acting", text[turning.end() :]
        if self._state == "starting" and (piece := piece.lstrip()):
            self._state = "answering"
        if self._state == "answering":
            self._say(piece)


def _as_text(turns: list[Turn]) -> list[Turn]:
    """Chat templates want the roles to alternate."""
    written: list[Turn] = []
    for turn in turns:
        if turn.calls:
            lines = [f"Thought: {turn.content}"] if turn.content else []
            turn = Turn("assistant", "\n".join(lines + [_action(call) for call in turn.calls]))
        elif turn.role == "tool":
            turn = Turn("user", f"Observation: {turn.content}")
        if written and written[-1].role == turn.role == "user":
            last = written.pop()
            turn = Turn("user", f"{last.content}\n\n{turn.content}", last.images + turn.images)
        written.append(turn)
    return written


def _action(call: ToolCall) -> str:
    given = first_json(call.arguments)
    blob = {"action": call.name, "action_input": call.arguments if given is None else given}
    return f"Action: {_json(blob)}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
