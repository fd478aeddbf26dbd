"""Serves a plugin's calls to the tenant's models. It sees no key, and Flowpen knows no prices."""

import base64
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from flowpen.asking import ask
from flowpen.component import Context
from flowpen.errors import RunError
from flowpen.files import File
from flowpen.llm import (
    ChatRequest,
    Embed,
    ModelChoice,
    ModelRequest,
    Rerank,
    Speak,
    ToolCall,
    Transcribe,
    Turn,
)
from flowpen.tools.spec import ToolSpec

Fields = dict[str, Any]
Respond = Callable[[Fields], None]

_NO_PRICES = {"currency": "USD", "latency": 0, "total_price": 0} | {
    f"{side}{name}": 0
    for side in ("", "prompt_", "completion_")
    for name in ("unit_price", "price_unit", "price")
}


async def _chat(context: Context, request: Fields, respond: Respond) -> None:
    def send(text: str, calls: Any = (), whole: Any = None, **ending: Any) -> None:
        message = {"role": "assistant", "content": text, "tool_calls": calls}
        delta = {"index": 0, "message": message, **ending}
        respond({"model": request["model"], "delta": delta, "structured_output": whole})

    stop = {"stop": request["stop"]} if request.get("stop") else {}
    asked = ChatRequest(
        _choice(request),
        list(map(_turn, request["prompt_messages"])),
        (request.get("completion_params") or {}) | stop,
        tools=msgspec.convert(request.get("tools") or [], list[ToolSpec]),
        schema=request.get("structured_output_schema"),
    )
    text, answer = await ask(context, asked, send)
    calls = [
        {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": it.arguments}}
        for it in answer.calls
    ]
    read, wrote = answer.input_tokens, answer.output_tokens
    usage = {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote}
    whole = msgspec.json.decode(text) if asked.schema and not calls else None
    send("", calls, whole, usage=_NO_PRICES | usage, finish_reason=answer.finish_reason)


async def _summarise(context: Context, request: Fields, respond: Respond) -> None:
    task = f"Summarise the user's text, in its own language.\n{request.get('instruction') or ''}"
    turns = [Turn("system", task.strip()), Turn("user", str(request["text"]))]
    respond({"summary": (await ask(context, ChatRequest(ModelChoice(), turns)))[0]})


async def _embed(context: Context, request: Fields, respond: Respond) -> None:
    purpose: Any = request.get("input_type", "query")
    vectors = await _result(context, Embed(_choice(request), request["texts"], purpose))
    usage = _NO_PRICES | {"tokens": 0, "total_tokens": 0}
    respond({"model": request["model"], "embeddings": vectors, "usage": usage})


async def _rerank(context: Context, request: Fields, respond: Respond) -> None:
    texts, least = request["docs"], request.get("score_threshold")
    scores = await _result(context, Rerank(_choice(request), request["query"], texts))
    ranked = [
        {"index": index, "text": texts[index], "score": score}
        for index, score in sorted(enumerate(scores), key=lambda pair: -pair[1])
        if not least or score >= least
    ]
    respond({"model": request["model"], "docs": ranked[: request.get("top_n") or None]})


async def _speak(context: Context, request: Fields, respond: Respond) -> None:
    asked = Speak(_choice(request), request["content_text"], request["voice"])
    respond({"result": msgspec.convert(await _result(context, asked), bytes).hex()})


async def _transcribe(context: Context, request: Fields, respond: Respond) -> None:
    data = bytes.fromhex(request["file"])
    kind = {b"RIFF": "wav", b"OggS": "ogg", b"fLaC": "flac"}.get(data[:4], "mp3")
    audio = File(f"audio.{kind}", f"audio/{kind.replace('mp3', 'mpeg')}", data)
    respond({"result": await _result(context, Transcribe(_choice(request), audio))})


MODEL_CALLS: dict[str, tuple[str, Callable[[Context, Fields, Respond], Awaitable[None]]]] = {
    # Each with the permission that it takes.
    "llm": ("llm", _chat),
    "llm_structured_output": ("llm", _chat),
    "system_summary": ("llm", _summarise),
    "text_embedding": ("text_embedding", _embed),
    "rerank": ("rerank", _rerank),
    "tts": ("tts", _speak),
    "speech2text": ("speech2text", _transcribe),
}


async def _result(context: Context, request: ModelRequest) -> Any:
    """A request that the broker cannot decode would end the run, so it is checked here."""
    msgspec.json.decode(msgspec.json.encode(request), type=type(request))
    return await context.host.call(request, lambda part: None)


def _choice(request: Fields) -> ModelChoice:
    return ModelChoice(request["model"], request["provider"].rpartition("/")[2])


def _turn(message: Fields) -> Turn:
    content = message.get("content") or ""
    pieces = [{"type": "text", "data": content}] if isinstance(content, str) else content
    for piece in pieces:
        if piece["type"] not in ("text", "image"):
            raise RunError(f"a model takes text and images, and not {piece['type']}")
    return Turn(
        message["role"].replace("developer", "system"),
        "\n".join(piece["data"] for piece in pieces if piece["type"] == "text"),
        [_image(piece) for piece in pieces if piece["type"] == "image"],
        [
            ToolCall(each["id"], each["function"]["name"], each["function"]["arguments"])
            for each in message.get("tool_calls") or ()
        ],
        message.get("tool_call_id", ""),
    )


def _image(piece: Fields) -> File:
    data = base64.b64decode(piece["base64_data"]) if piece.get("base64_data") else None
    return File("", piece["mime_type"], data, url="" if data else piece["url"])
