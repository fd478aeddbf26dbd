"""What the routes that take and give tenants' files have in common."""

import re
from collections.abc import AsyncIterator

from fastapi import UploadFile
from starlette.responses import Response, StreamingResponse

from flowpen.errors import BadInput
from flowpen_api.shapes import as_download

FORM_BYTES = 64 * 1024

# Whatever a tenant uploads, a browser must not run it under our origin.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


def name_of(file: UploadFile) -> str:
    return checked_name(file.filename or "")


def checked_name(given: str) -> str:
    """Only a label, but clients save downloads under it."""
    name = re.split(r"[/\\]", given)[-1]
    if not (name.strip(". ") and re.fullmatch(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,255}", name)):
        raise BadInput("a file needs a name of 1 to 255 characters, with no control characters")
    return name


async def download(name: str, length: int, pieces: AsyncIterator[bytes]) -> Response:
    first = await anext(pieces, b"")  # While a failure can still be an error's status.

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    headers = {**as_download(name), **_INERT, "Content-Length": str(length)}
    return StreamingResponse(whole(), media_type="application/octet-stream", headers=headers)
