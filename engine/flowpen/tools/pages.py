"""Turns web pages and feeds into text.

Nothing here uses CSS selectors, whose first use costs a process 50 ms.
"""

import io
import re
import warnings
from typing import TYPE_CHECKING, Any

from bs4 import BeautifulSoup

from flowpen.errors import RunError

if TYPE_CHECKING:
    import httpx2

_UNSEEN = ("script", "style", "noscript", "template", "title", "svg")
_BLOCKS = re.compile(
    r"^(p|div|br|hr|li|tr|h[1-6]|pre|blockquote|section|article|header|footer|nav|main|aside|d[dt]"
    r"|table|[ou]l|form|figcaption|caption|option)$"
)


def parse(html: str | bytes, encoding: str | None = None) -> BeautifulSoup:
    """With no encoding, bytes are read as the page's own `meta` says."""
    with warnings.catch_warnings(action="ignore"):  # That it looks like a URL, or like XML.
        return BeautifulSoup(html, "lxml", from_encoding=encoding)


def page_in(response: "httpx2.Response") -> BeautifulSoup:
    return parse(response.content, response.charset_encoding)


def as_text(page: BeautifulSoup) -> str:
    """What a reader sees, with a line for each block. It changes the page."""
    _drop_unseen(page)
    for block in page.find_all(_BLOCKS):
        block.insert(0, "\n")
        block.append("\n")
    for cell in page.find_all(("td", "th")):
        cell.append(" ")
    return "\n".join(filter(None, (" ".join(line.split()) for line in page.text.split("\n"))))


def as_markdown(page: BeautifulSoup) -> str:
    """It changes the page."""
    from markdownify import ATX, MarkdownConverter

    _drop_unseen(page)
    for image in page.find_all("img", src=re.compile("^data:")):
        image["src"] = ""
    try:
        return str(MarkdownConverter(heading_style=ATX).convert_soup(page)).strip()
    except RecursionError:  # Tags that are never closed nest without end.
        return as_text(page)


def without_tags(html: str) -> str:
    return " ".join(as_text(parse(html)).split())


def feed_entries(response: "httpx2.Response") -> list[Any]:
    """Of RSS or Atom."""
    import feedparser

    # Given anything but a stream, the library would try it as a file's name or a URL.
    headers = {**response.headers, "content-location": str(response.url)}
    feed = feedparser.parse(io.BytesIO(response.content), response_headers=headers)
    if not feed.get("version") and not feed.entries:
        raise RunError(f"{response.url.host} did not answer with a feed", code="http_error")
    return list(feed.entries)


def _drop_unseen(page: BeautifulSoup) -> None:
    for element in page.find_all(_UNSEEN):
        element.extract()
