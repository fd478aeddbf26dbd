"""Reads a message whose text is an iterator."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from flowpen import tenant_code
from flowpen.compat.message import STREAMS, Message, text_of_content


async def finish_text(message: Message, on_piece: Callable[[str], None]) -> None:
    """Replace the iterator by all that it yields, passing on each piece as it comes."""
    stream = message.text_stream
    if not isinstance(stream, STREAMS):
        return
    pieces: list[str] = []

    def add(chunk: Any) -> None:
        # LangChain's chunks hold their text in `content`.
        pieces.append(piece := text_of_content(getattr(chunk, "content", chunk)))
        on_piece(piece)

    def read(chunks: Iterator[Any]) -> None:
        for chunk in chunks:
            add(chunk)

    if isinstance(stream, AsyncIterator):
        async for chunk in stream:
            add(chunk)
    else:
        await tenant_code.call(read, stream)
    message.text = "".join(pieces)
