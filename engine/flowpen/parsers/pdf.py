"""PDF, page by page."""

from collections.abc import Iterator
from contextlib import closing
from threading import Lock

from pypdfium2 import PdfDocument, PdfiumError, raw

from flowpen.parsers.sections import MAX_TEXT_LENGTH, Prose, Unreadable

_ONE_THREAD = Lock()  # PDFium allows no more, even on different documents.


def read(data: bytes) -> Iterator[Prose]:
    with _ONE_THREAD, closing(_opened(data)) as document:
        pages = list(_pages(document))
    if not any(page.as_text() for page in pages):
        raise Unreadable("the PDF has no text, so it is probably scanned; run OCR on it first")
    return iter(pages)


def _opened(data: bytes) -> PdfDocument:
    try:
        return PdfDocument(data)
    except PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("the PDF is encrypted; save a copy without the password") from None
        raise


def _pages(document: PdfDocument) -> Iterator[Prose]:
    length = 0
    for number, page in enumerate(document, 1):
        with closing(page), closing(page.get_textpage()) as content:
            text = content.get_text_range()
        yield Prose(text, f"page {number}")
        if (length := length + len(text)) > MAX_TEXT_LENGTH:
            return  # Which is enough to have it refused.
