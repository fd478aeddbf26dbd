"""CSV, with commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice

from flowpen.parsers.plain import decoded
from flowpen.parsers.sections import MAX_TEXT_LENGTH, Grid

_DELIMITERS = "\t;,|"
_ROWS_SAMPLED = 100


def read(data: bytes) -> Iterator[Grid]:
    yield Grid(cells(data))


def cells(data: bytes) -> list[list[str]]:
    csv.field_size_limit(MAX_TEXT_LENGTH)
    text = decoded(data)
    if hint := re.match(r'"?sep=(.)"?[\r\n]', text):  # Excel's way to name it.
        text, delimiter = text[hint.end() :], hint[1]
    else:
        delimiter = max(_DELIMITERS, key=partial(_regularity, text))
    return list(_rows(text, delimiter))


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """`csv.Sniffer` is misled by a title row, and by decimal commas."""
    widths = Counter(map(len, islice(_rows(text, delimiter), _ROWS_SAMPLED)))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
