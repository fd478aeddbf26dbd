"""Archives are made on disk, since they can be larger than memory."""

import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from typing import IO

from starlette.responses import StreamingResponse

from flowpen_api.shapes import as_download
from flowpen_core.core import Core


async def zip_download(
    core: Core, name: str, write: Callable[[IO[bytes]], Awaitable[None]]
) -> StreamingResponse:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.TemporaryFile(dir=core.settings.made_folder()))
        await write(file)
        cleanup.pop_all()
    chunks = _read_and_close(file)
    return StreamingResponse(chunks, media_type="application/zip", headers=as_download(name))


def _read_and_close(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
