from typing import Annotated, Any

from flowpen.component import Context, doc
from flowpen.tools.mcp.described import DescribedServer
from flowpen.tools.providers.mcp import Transport


class McpServer(DescribedServer):
    """Gives an agent the tools of the MCP server at an address, or calls one of them."""

    url: Annotated[str, doc("The server's address.")] = ""
    headers: Annotated[dict[str, str], doc("Sent with each request.")] = {}
    transport: Annotated[Transport, doc("`http` is Streamable HTTP.")] = "auto"

    def settings(self, context: Context) -> dict[str, Any]:
        headers = {name.strip(): value.strip() for name, value in self.headers.items()}
        return {"url": self.url.strip(), "headers": headers, "transport": self.transport}
