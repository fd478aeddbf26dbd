"""What the built-in tools that call the web have in common: a stored provider can stand behind
each, with another address, a credential and rate limits."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from flowpen.component import Component, Context, doc
from flowpen.errors import RunError
from flowpen.flow import Node
from flowpen.needs import Need
from flowpen.tools.grants import TakeTurn, grant_key

if TYPE_CHECKING:
    import httpx2

ANY_SITE = "http"


class Service(NamedTuple):
    components: tuple[str, ...]
    address: str = ""
    """Empty if it has no public one."""
    needs_key: bool = False

    @property
    def is_open(self) -> bool:
        return bool(self.address) and not self.needs_key


SERVICES = {
    "duckduckgo": Service(("web_search",), "https://html.duckduckgo.com"),
    "searxng": Service(("web_search",)),
    "tavily": Service(("web_search",), "https://api.tavily.com", needs_key=True),
    "google_news": Service(("web_search",), "https://news.google.com"),
    "wikipedia": Service(("wikipedia",), "https://en.wikipedia.org"),
    "arxiv": Service(("arxiv",), "https://export.arxiv.org"),
    ANY_SITE: Service(("http_request", "read_page")),
}


class WebTool(Component):
    provider: Annotated[
        str,
        doc("A stored `builtin` provider. By default, one named as the service.", max_length=255),
    ] = ""
    credential: Annotated[str, doc("Empty means the provider's default.", max_length=255)] = ""
    timeout_s: Annotated[float, doc("For each wait on the server.", gt=0, le=3600)] = 60

    literal_fields: ClassVar[tuple[str, ...]] = ("provider", "credential")
    libraries: ClassVar[tuple[str, ...]] = ("flowpen.tools.web",)

    @classmethod
    def service_for(cls, values: Mapping[str, Any]) -> str:
        return ANY_SITE

    @classmethod
    def needs(cls, node: Node) -> Iterable[Need]:
        service = cls.service_for(node.params)
        named, credential = node.params.get("provider", ""), node.params.get("credential", "")
        if named or credential or service != ANY_SITE:
            optional = not (named or credential) and SERVICES[service].is_open
            about = {"optional": optional, "credential": credential, "service": service}
            yield Need("tool", named or service, node.id, **about)

    @asynccontextmanager
    async def connect(
        self, context: Context, service: str = ANY_SITE, address: str = "", **options: Any
    ) -> AsyncIterator["httpx2.AsyncClient"]:
        """A client for the stored provider's address, or else `address`, or else the service's."""
        from flowpen.tools import web

        key = grant_key(self.provider or service, self.credential)
        grant = context.job.grants.get(key) if self.provider or service != ANY_SITE else None
        if not (grant and grant.kind == "builtin" and grant.settings.get("service") == service):
            if self.provider or not (service == ANY_SITE or SERVICES[service].is_open):
                message = f"needs a tool provider for the service '{service}'"
                raise RunError(message, code="missing_tool")
            grant, key = None, ""
        if grant and grant.has_rate_limits:
            tool = type(self).__module__.rpartition(".")[2]
            await context.host.call(TakeTurn(key, tool), lambda part: None)
        is_replaced = grant and grant.settings.get("url")
        base = grant.address if grant and is_replaced else address or SERVICES[service].address
        options = {"base_url": base, "timeout": self.timeout_s, **options}
        with web.as_run_errors():
            async with web.client(context.host, key, **options) as http:
                yield http
