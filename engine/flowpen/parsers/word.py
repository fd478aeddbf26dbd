"""DOCX, with its tables, text boxes and footnotes."""

import io
from collections.abc import Iterator

import mammoth

from flowpen.parsers.html import as_markdown
from flowpen.parsers.office import check_archive, is_old_format
from flowpen.parsers.sections import Prose, Unreadable


def read(data: bytes) -> Iterator[Prose]:
    if is_old_format(data):
        raise Unreadable("it is in Word's old format; save it as DOCX")
    check_archive(data)
    converted = mammoth.convert_to_html(
        io.BytesIO(data), convert_image=lambda image: [], include_embedded_style_map=False
    )
    yield Prose(as_markdown(converted.value))
