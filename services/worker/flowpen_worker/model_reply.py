"""Reads a chat completion, streamed or whole, from a server that is not trusted."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from flowpen.llm import ToolCall
from flowpen_worker.model_errors import ModelFailure, reported_failure

MAX_EVENT_BYTES = 4 << 20
"""The most that is held at once: one event of a stream, or an answer that is not streamed."""
MAX_TEXT_CHARS = 4 << 20
MAX_STREAM_BYTES = 256 << 20
"""Each token comes wrapped in a few hundred bytes, so this is about a million tokens."""

_Count = Annotated[int, Meta(ge=0, lt=1 << 31)]


class Completion(Struct):
    finish_reason: str
    input_tokens: int = 0
    output_tokens: int = 0
    """Both counts are 0 when the server reports none."""
    calls: list[ToolCall] = []


class _Part(Struct):
    text: str | None = None


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(Struct):
    tool_calls: list[_Call] | None = None
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    index: int | None = 0
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: Annotated[str, Meta(max_length=100)] | None = None


class _Usage(Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


class Reply:
    """Takes a response's bytes, and passes on the text of its first choice."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.chars = 0
        self.finish_reason = ""
        self.done = False
        """The server has said that nothing more follows."""
        self._on_text = on_text
        self._has_choice = False
        self._usage = _Usage()
        self._received = 0
        self._calls: dict[int, ToolCall] = {}
        self._events = EventSplitter()
        self._whole: bytearray | None = None
        self._begun = False

    def feed(self, data: bytes) -> None:
        self._received += len(data)
        _check_size(self._received, MAX_STREAM_BYTES, "a stream")
        if not self._begun and data.strip():
            # Content types are too often wrong to tell a stream from plain JSON.
            self._begun = True
            self._whole = bytearray() if data.lstrip().startswith(b"{") else None
        if self._whole is not None:
            self._whole += data
            _check_size(len(self._whole), MAX_EVENT_BYTES, "an answer")
            return
        for event in self._events.feed(data):
            if event.rstrip() == b"[DONE]":
                self.done = True
                return
            self._take(event)

    def end(self) -> None:
        """The response's body ended in good order."""
        if self._whole is None:
            self.feed(b"\n\n")
        else:
            self._take(self._whole)
            self.done = True

    def completion(self) -> Completion:
        if not self._has_choice:
            raise ModelFailure("sent no chat completion. Check the provider's base URL.")
        if not self.finish_reason and not self.done:
            raise ModelFailure("broke off before the end of its answer.", retry=True)
        read, wrote = self._usage.prompt_tokens, self._usage.completion_tokens
        return Completion(
            self.finish_reason or "stop", read or 0, wrote or 0, [*self._calls.values()]
        )

    def _take(self, document: bytes | bytearray) -> None:
        try:
            chunk = _decode(document)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise ModelFailure(f"sent something that is no chat completion: {error}") from None
        if chunk.error:
            raise reported_failure(chunk.error)
        self._usage = chunk.usage or self._usage
        for choice in chunk.choices or ():
            if not choice.index:
                self._take_choice(choice)

    def _take_choice(self, choice: _Choice) -> None:
        if choice.finish_reason == "error":
            raise ModelFailure("failed while it wrote its answer.", retry=True)
        self._has_choice = True
        self.finish_reason = choice.finish_reason or self.finish_reason
        if message := choice.delta or choice.message:
            for place, piece in enumerate(message.tool_calls or ()):
                key = place if piece.index is None else piece.index
                call = self._calls.setdefault(key, ToolCall(piece.id or f"call_{key}", "", ""))
                if piece.function:
                    call.name = piece.function.name or call.name
                    call.arguments += piece.function.arguments or ""
            text = message.content or message.refusal
            if isinstance(text, list):
                text = "".join(part.text or "" for part in text)
            if text:
                self.chars += len(text)
                _check_size(self.chars, MAX_TEXT_CHARS, "a text")
                self._on_text(text)


class EventSplitter:
    """Cuts server-sent events into their data, in bounded memory and linear time."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False

    def feed(self, piece: bytes) -> Iterator[bytes]:
        if not piece:
            return
        lines = (piece.removeprefix(b"\n") if self._after_return else piece).splitlines(True)
        self._after_return = piece.endswith(b"\r")
        for line in lines:
            self._line += line
            _check_size(len(self._line) + len(self._data), MAX_EVENT_BYTES, "an event")
            if not line.endswith((b"\n", b"\r")):
                return
            if self._line.startswith(b"data:"):
                self._data += self._line[5:].removeprefix(b" ").rstrip(b"\r\n") + b"\n"
            elif self._line[0] in b"\r\n":
                if self._data.strip():
                    yield bytes(self._data[:-1])
                self._data.clear()
            self._line.clear()


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ModelFailure(f"sent {what} of more than {limit >> 20} MiB.")
