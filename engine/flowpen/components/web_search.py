import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.tools.services import ANY_SITE, WebTool
from flowpen.values import Table, cut

if TYPE_CHECKING:
    from flowpen.tools.search_engines import Hit

Column = Literal["title", "url", "snippet", "published", "content"]


class WebSearch(WebTool, kw_only=True):
    """Searches the web, and gives the title, address and an excerpt of each result.

    `searxng` and `tavily` need a stored provider. With `rss`, the query is the feed's address.
    """

    query: Annotated[str, doc("What to search for.", tool=True)]
    engine: Annotated[
        Literal["duckduckgo", "searxng", "tavily", "google_news", "rss"], doc("The service.")
    ] = "duckduckgo"
    max_results: Annotated[int, doc("0 keeps all that one request gives.", ge=0)] = 5
    news: Annotated[bool, doc("For `searxng` and `tavily`: searches the news.")] = False
    language: Annotated[str, doc("Such as `de` or `en-GB`.")] = ""
    time_range: Annotated[Literal["", "day", "week", "month", "year"], doc("How recent.")] = ""
    topic: Annotated[str, doc("For `google_news`: a section, in place of the query.")] = ""
    location: Annotated[str, doc("For `google_news`: a place, in place of the query.")] = ""
    options: Annotated[dict[str, Any], doc("Further parameters, as the service names them.")] = {}
    read_pages: Annotated[bool, doc("Fetches each result's page into `content`.")] = False
    max_length: Annotated[int, doc("Cuts `snippet` and `content`, if not 0.", ge=0)] = 0
    columns: Annotated[
        dict[str, Column], doc("The columns of `results`, each with its source. By default, all.")
    ] = {}

    outputs: ClassVar = {
        "text": "The results, written for a model.",
        "results": "A table of `title`, `url`, `snippet`, `published` and `content`.",
        "answer": "The service's own answer, if it gave one.",
    }
    tool_outputs: ClassVar = ("text",)
    literal_fields: ClassVar = (*WebTool.literal_fields, "engine")
    libraries: ClassVar = ("flowpen.tools.web", "flowpen.tools.pages", "feedparser")

    @classmethod
    def service_for(cls, values: Mapping[str, Any]) -> str:
        engine: str = values.get("engine", "duckduckgo")
        return ANY_SITE if engine == "rss" else engine

    async def run(self, context: Context) -> Outputs:
        from flowpen.tools.search_engines import ENGINES

        self._check()
        async with self.connect(context, self.service_for({"engine": self.engine})) as http:
            found = await ENGINES[self.engine](http, self)
        hits = found.results[: self.max_results or None]
        if self.read_pages:
            await asyncio.gather(*(self._read(context, hit) for hit in hits))
        for hit in hits if self.max_length else ():
            hit.snippet = cut(hit.snippet, self.max_length)
            hit.content = cut(hit.content, self.max_length)
        columns = self.columns or {name: name for name in get_args(Column)}
        rows = Table({name: getattr(hit, key) for name, key in columns.items()} for hit in hits)
        text = "\n\n".join(filter(None, (found.answer, *map(str, hits))))
        return {"text": text or "Nothing was found.", "results": rows, "answer": found.answer}

    def _check(self) -> None:
        is_section = self.topic or self.location
        for is_wrong, message in (
            (not (self.query.strip() or is_section), "the query is empty"),
            (is_section and self.engine != "google_news", "only `google_news` has sections"),
            (self.news and self.engine == "duckduckgo", "for news, use the engine `google_news`"),
        ):
            if is_wrong:
                raise RunError(message, code="invalid_value")

    async def _read(self, context: Context, hit: "Hit") -> None:
        from flowpen.components.read_page import ReadPage

        try:
            reader = ReadPage(urls=[hit.url], format="text", timeout_s=self.timeout_s)
            hit.content = (await reader.run(context))["text"]
        except RunError as error:
            hit.content = f"(The page could not be read: {error.problem.message})"
