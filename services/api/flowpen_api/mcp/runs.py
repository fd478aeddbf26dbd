"""A run as a tool's result, with its events as the call's progress."""

from collections.abc import Awaitable
from typing import Any

import mcp_types as types
import msgspec

from flowpen.pauses import Pause
from flowpen.tools.flow_parameters import schema_of
from flowpen.values import cut
from flowpen_api.attending import attended, problem_of
from flowpen_api.following import Leg
from flowpen_api.mcp.files import without_files
from flowpen_api.mcp.serving import Call
from flowpen_core.bus import Entry
from flowpen_core.run import Run
from flowpen_core.store.tool_names import RESUME

_LONGEST_NOTE = 500
_NOTES = {
    "run.started": "The run {id} started",
    "node.started": "{node} started",
    "node.finished": "{node}: {status}",
    "tool.started": "Calling {tool}",
    "tool.progress": "{message}",
    "tool.finished": "{tool}: {status}",
    "log": "{message}",
}


async def awaited(call: Call, starting: Awaitable[Run]) -> Run:
    """The run once it is at rest. Cancelling the call cancels it."""
    async with attended(call.core, starting) as run:
        if not call.wants_progress:
            return await call.core.runs.wait(run)
        leg, count = Leg(call.core, call.caller, run), 0
        async for entries in leg.events():
            for note in _notes(entries):
                await call.progress(count := count + 1, cut(note, _LONGEST_NOTE))
        return leg.run


async def answer_of_run(call: Call, starting: Awaitable[Run]) -> types.CallToolResult:
    run = await awaited(call, starting)
    outputs, files = without_files(run.outputs, call.context.protocol_version)
    facts = {"run_id": run.id, "session_id": run.session_id, "status": run.status}
    whole: dict[str, Any] = {**facts, "text": run.text, "outputs": outputs}
    if run.status == "succeeded":
        texts = _said(run.text, outputs)
    elif run.status == "paused" and run.pause:
        whole["pause"] = waiting = _waiting(run.pause)
        how = f"The run is waiting for a person. Give their answer to the tool {RESUME}: "
        texts = [run.text, how + _json({"run_id": run.id, **waiting})]
    else:
        whole["problems"] = [problem := problem_of(run)]
        texts = [str(problem)]
    return types.CallToolResult(
        content=[*(types.TextContent(text=text) for text in texts if text), *files],
        structured_content=msgspec.to_builtins(whole),
        is_error="problems" in whole,
    )


def _notes(entries: list[Entry]) -> list[str]:
    """The tokens that came together are one note."""
    notes: list[str] = []
    was_token = False
    for _, name, data in entries:
        if name == "token" and was_token:
            notes[-1] += data["text"]
        elif name == "token" or name in _NOTES:
            notes.append(_NOTES.get(name, "{text}").format_map(data))
        was_token = name == "token"
    return notes


def _said(text: str, outputs: dict[str, Any]) -> list[str]:
    """Many clients show a model only the text, so that has each output once."""
    others = {name: value for name, value in outputs.items() if value not in (None, text)}
    if not text and len(others) == 1 and isinstance(only := next(iter(others.values())), str):
        return [only]
    return [text, _json(others) if others else ""]


def _waiting(pause: Pause) -> dict[str, Any]:
    inputs = schema_of({spec.name: spec for spec in pause.fields})
    return {"message": pause.message, "inputs": inputs, "actions": pause.actions}


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
