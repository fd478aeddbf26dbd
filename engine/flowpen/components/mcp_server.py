from typing import Annotated, Any

from flowpen.component import Context, doc
from flowpen.errors import RunError
from flowpen.tools.mcp.described import DescribedServer
from flowpen.tools.providers.mcp import Transport


class McpServer(DescribedServer):
    """Gives an agent the tools of the MCP server at an address, or calls one of them."""

    url: Annotated[str, doc("The server's address.")] = ""
    headers: Annotated[dict[str, str], doc("Sent with each request.")] = {}
    transport: Annotated[Transport, doc("`http` is Streamable HTTP.")] = "auto"

    def settings(self, context: Context) -> dict[str, Any]:
        if not self.url.strip():
            raise RunError("give `url`, or the name of a `provider`", code="missing_value")
        headers = {name.strip(): value.strip() for name, value in self.headers.items()}
        return {"url": self.url.strip(), "headers": headers, "transport": self.transport}
