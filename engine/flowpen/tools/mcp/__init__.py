"""The MCP client. `connection`, `links` and `content` import the SDK, which takes a second."""
