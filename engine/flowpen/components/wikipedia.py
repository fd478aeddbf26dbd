import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Struct, field

from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.tools.services import WebTool
from flowpen.values import Table, cut


class _Article(Struct):
    title: str
    index: int = 0
    extract: str = ""
    fullurl: str = ""


class _Query(Struct):
    pages: list[_Article] = []


class _Answer(Struct):
    query: _Query = field(default_factory=_Query)
    error: dict[str, Any] = {}


class Wikipedia(WebTool, kw_only=True):
    """Searches Wikipedia, and gives the introductions of the articles that match best."""

    query: Annotated[str, doc("What to search for.", tool=True)]
    language: Annotated[str, doc("The edition, such as `en` or `zh`.", tool=True)] = "en"
    max_results: Annotated[int, doc("How many articles.", ge=1, le=20)] = 3
    max_length: Annotated[int, doc("Cuts each to so many characters, if not 0.", ge=0)] = 4_000

    outputs: ClassVar = {
        "text": "The articles, written for a model.",
        "results": "A table of `title`, `url` and `summary`.",
    }
    tool_outputs: ClassVar = ("text",)

    @classmethod
    def service_for(cls, values: Mapping[str, Any]) -> str:
        return "wikipedia"

    async def run(self, context: Context) -> Outputs:
        from flowpen.tools.answers import decoded

        edition = self.language.strip().lower() or "en"
        if not re.fullmatch(r"[a-z]+(-[a-z]+){0,2}", edition):
            raise RunError("language: give an edition, such as en or zh", code="invalid_value")
        if not self.query.strip():
            raise RunError("the query is empty", code="invalid_value")
        asked = {"action": "query", "format": "json", "formatversion": "2", "generator": "search"}
        asked |= {"gsrsearch": self.query, "gsrlimit": str(self.max_results)}
        asked |= {"prop": "extracts|info", "inprop": "url", "exintro": "1", "explaintext": "1"}
        async with self.connect(context, "wikipedia", f"https://{edition}.wikipedia.org") as http:
            answer = decoded(await http.get("/w/api.php", params=asked), _Answer)
        if answer.error:
            raise RunError(f"Wikipedia refused: {answer.error.get('info')}", code="http_error")
        rows = Table(
            {
                "title": article.title,
                "url": article.fullurl,
                "summary": cut(article.extract, self.max_length or len(article.extract)),
            }
            for article in sorted(answer.query.pages, key=lambda article: article.index)
        )
        text = "\n\n".join("\n".join(row.values()) for row in rows)
        return {"text": text or "Nothing was found.", "results": rows}
