"""Text and Markdown."""

from collections.abc import Iterator

from charset_normalizer import from_bytes

from flowpen.parsers.sections import Prose, Unreadable


def read(data: bytes) -> Iterator[Prose]:
    yield Prose(decoded(data))


def decoded(data: bytes) -> str:
    if b"\0" not in data:
        try:  # The library can take noisy UTF-8, such as a log, for something else.
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    if (match := from_bytes(data).best()) is None:
        raise Unreadable("it is not text in any known encoding; save it as UTF-8")
    return str(match)
