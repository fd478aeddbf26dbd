"""Cuts a document into chunks, at the largest boundaries that fit, from headings down to words."""

from collections.abc import Iterable, Iterator

from semantic_text_splitter import MarkdownSplitter, TextSplitter

from flowpen.knowledge.requests import Chunk
from flowpen.parsers.sections import Grid, Section

_MAX_PLACE_LENGTH = 255


def chunks_of(sections: Iterable[Section], size: int, overlap: int) -> Iterator[Chunk]:
    """No chunk spans two sections, so each has one place. Rows stand alone, and never overlap."""
    prose, rows = MarkdownSplitter(size, overlap), TextSplitter(size)
    for section in sections:
        if isinstance(section, Grid):
            texts = rows.chunks("\n".join(section.as_lines()))
        else:
            texts = prose.chunks(section.as_text())
        yield from (Chunk(text, section.place[:_MAX_PLACE_LENGTH]) for text in texts)
