"""Reads documents as text. Only a sandbox may: the libraries beneath parse untrusted bytes.

Each format is a module with `read(data)`, which gives the document's sections in order.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from flowpen.errors import FlowpenError
from flowpen.files import File
from flowpen.parsers.kinds import Kind, kind_of
from flowpen.parsers.sections import MAX_TEXT_LENGTH, Section, Unreadable


def parser(name: str) -> Any:
    """Each is loaded at its first use, so no process outside a sandbox holds one."""
    return import_module(f"{__name__}.{name}")


def sections_of(file: File) -> Iterator[Section]:
    """The file must have its `data`. Raises `Unreadable`."""
    kind, length = kind_of(file), 0
    with reading(kind):
        for section in parser(kind.module).read(file.data or b""):
            if (length := length + section.length) > MAX_TEXT_LENGTH:
                raise Unreadable(f"it has more than {MAX_TEXT_LENGTH:,} characters of text")
            yield section


@contextmanager
def reading(kind: Kind) -> Iterator[None]:
    try:
        yield
    except (FlowpenError, MemoryError, ImportError):
        raise
    except RecursionError:
        raise Unreadable("its content is nested too deeply") from None
    except Exception as error:  # Each library has its own, and lets others through.
        raise Unreadable(f"it is damaged, or is not {kind.title}: {error}") from None


def text_of(file: File) -> str:
    return "\n\n".join(filter(None, (section.as_text() for section in sections_of(file))))
