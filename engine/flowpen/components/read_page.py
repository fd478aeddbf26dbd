import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple
from urllib.parse import urldefrag, urljoin, urlsplit

from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.tools.services import WebTool
from flowpen.values import Table, cut

if TYPE_CHECKING:
    import httpx2
    from bs4 import BeautifulSoup

_AT_ONCE = 8


class _Page(NamedTuple):
    record: dict[str, str]
    links: list[str]


class ReadPage(WebTool, kw_only=True):
    """Fetches web pages, and gives their content."""

    urls: Annotated[list[str] | str, doc("The addresses of the pages.", tool=True)]
    format: Annotated[Literal["markdown", "text", "html"], doc("The content's form.")] = "markdown"
    depth: Annotated[int, doc("2 also reads the pages that they link to.", ge=1, le=10)] = 1
    same_site: Annotated[bool, doc("Follows only links to the same host and port.")] = True
    max_pages: Annotated[int, doc("Links past this many are left.", ge=1, le=10_000)] = 100
    max_length: Annotated[int, doc("Cuts each page to so many characters, if not 0.", ge=0)] = 0
    headers: Annotated[dict[str, str], doc("Sent only to the sites of `urls`.")] = {}
    follow_redirects: Annotated[bool, doc("Otherwise a redirect is the page.")] = True
    check_status: Annotated[bool, doc("A status of 400 or more is a failure.")] = True
    skip_failures: Annotated[
        bool, doc("Logs a failure among `urls`, unless all fail. A broken link is always logged.")
    ] = False

    outputs: ClassVar = {
        "text": "The content of all pages, with an empty line between them.",
        "pages": "A table of `text`, `url`, `title`, `description`, `content_type` and `language`.",
    }
    tool_outputs: ClassVar = ("text",)
    libraries: ClassVar = ("flowpen.tools.web", "flowpen.tools.pages", "markdownify")

    async def run(self, context: Context) -> Outputs:
        from flowpen.tools.web import with_scheme

        given = self.urls.split("\n") if isinstance(self.urls, str) else self.urls
        whole = str.strip if self.provider else with_scheme
        urls = list(dict.fromkeys(whole(url) for url in given if url.strip()))
        if not 0 < len(urls) <= self.max_pages:
            raise RunError(f"urls: give 1 to {self.max_pages:,} addresses", code="invalid_value")
        async with self.connect(context, follow_redirects=self.follow_redirects) as http:
            pages = Table(await self._crawl(context, http, urls))
        return {"text": "\n\n".join(page["text"] for page in pages), "pages": pages}

    async def _crawl(
        self, context: Context, http: "httpx2.AsyncClient", urls: list[str]
    ) -> list[dict[str, str]]:
        """Level by level, so that `max_pages` keeps the nearest pages."""
        seen, turns, room = set(urls), asyncio.Semaphore(_AT_ONCE), self.max_pages
        sites = set(map(_site, urls))
        records: dict[str, dict[str, str]] = {}

        async def read(url: str) -> _Page | RunError:
            try:
                async with turns:
                    return await self._read(http, url, self.headers if _site(url) in sites else {})
            except RunError as error:
                return error

        for level in range(self.depth):
            if len(urls) > room:
                context.log(f"Left {len(urls) - room:,} links unread, past max_pages")
            urls, room = urls[:room], max(0, room - len(urls))
            found = await asyncio.gather(*map(read, urls))
            pages = [page for page in found if isinstance(page, _Page)]
            for url, error in zip(urls, found, strict=True):
                if isinstance(error, RunError):
                    if level == 0 and not (self.skip_failures and pages):
                        raise error
                    context.log(f"Skipped {url}: {error.problem.message}")
            records |= {page.record["url"]: page.record for page in pages}
            seen.update(records)
            links = dict.fromkeys(link for page in pages for link in page.links)
            seen.update(urls := [link for link in links if link not in seen])
        return list(records.values())

    async def _read(self, http: "httpx2.AsyncClient", url: str, headers: dict[str, str]) -> _Page:
        from flowpen.tools import answers, pages, web

        private = {web.PRIVATE_HEADERS: [name for name in headers if name.lower() != "user-agent"]}
        with web.as_run_errors():
            response = await http.get(url, headers=headers, extensions=private)
        if self.check_status:
            answers.checked(response)
        kind, url = answers.media_type_in(response), str(response.url)
        if not answers.is_text(response):
            raise RunError(f"{url} is not a page, but {kind or 'binary'}", code="invalid_value")
        record = {"text": response.text, "url": url, "title": "", "description": ""}
        record |= {"content_type": response.headers.get("content-type", ""), "language": ""}
        links = []
        if "html" in kind or (not kind and response.text.lstrip().startswith("<")):
            page = pages.page_in(response)
            links = _resolve_links(page, url)
            record |= _about(page)
            if self.format == "html":
                record["text"] = response.content.decode(
                    page.original_encoding or "utf-8", "replace"
                )
            else:
                record["text"] = (pages.as_text if self.format == "text" else pages.as_markdown)(
                    page
                )
        if self.max_length:
            record["text"] = cut(record["text"], self.max_length)
        wanted = [link for link in links if not self.same_site or _site(link) == _site(url)]
        return _Page(record, wanted)


def _site(url: str) -> str:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return url


def _about(page: "BeautifulSoup") -> dict[str, str]:
    description = page.find("meta", {"name": re.compile("(?i)^description$")})
    return {
        "title": page.title.text.strip() if page.title else "",
        "description": str(description.get("content", "")) if description else "",
        "language": str(page.html.get("lang", "")) if page.html else "",
    }


def _resolve_links(page: "BeautifulSoup", url: str) -> list[str]:
    """Makes the page's links whole, so that a model can follow them. Gives those to the web."""
    with suppress(ValueError):
        url = urljoin(url, str(base["href"])) if (base := page.find("base", href=True)) else url
    links = []
    for anchor in page.find_all("a", href=True):
        with suppress(ValueError):
            anchor["href"] = link = urljoin(url, str(anchor["href"]).strip())
            links.append(urldefrag(link).url)
    return [link for link in links if link.startswith(("http://", "https://"))]
