"""Cuts a document into chunks, at the largest boundaries that fit, from headings down to words."""

from collections.abc import Iterable, Iterator

from semantic_text_splitter import MarkdownSplitter, TextSplitter

from flowpen.knowledge.requests import Chunk
from flowpen.parsers.sections import Grid, Section

_MAX_PLACE_LENGTH = 255
_CHUNKS_A_WINDOW = 8


def chunks_of(sections: Iterable[Section], size: int, overlap: int) -> Iterator[Chunk]:
    """No chunk spans two sections, so each has one place. Rows stand alone, and never overlap."""
    prose, rows = MarkdownSplitter(size, overlap), TextSplitter(size)
    for section in sections:
        if isinstance(section, Grid):
            texts = _cut(rows, "\n".join(section.as_lines()), size)
        else:
            texts = _cut(prose, section.as_text(), size)
        yield from (Chunk(text, section.place[:_MAX_PLACE_LENGTH]) for text in texts)


def _cut(splitter: MarkdownSplitter | TextSplitter, text: str, size: int) -> Iterator[str]:
    """The library's time grows with the square of the length, so it sees a window at a time."""
    start, window = 0, _CHUNKS_A_WINDOW * size
    while start < len(text):
        found = splitter.chunk_indices(text[start : start + window])
        # The last chunk may be cut short, so the next window starts with it.
        is_cut = start + window < len(text) and found and found[-1][0]
        start += found.pop()[0] if is_cut else window
        yield from (chunk for _, chunk in found)
