"""The builder's MCP server, on both transports."""

from fastapi import APIRouter, Response

from flowpen_api.access import Member
from flowpen_api.mcp import McpAnswer

router = APIRouter(tags=["mcp"])


@router.post("/mcp/builder/streamable")
@router.delete("/mcp/builder/streamable")
@router.get("/mcp/builder/sse")
@router.post("/mcp/builder/sse")
async def serve_builder(caller: Member) -> Response:
    return McpAnswer("flowpen_api.mcp.builder")
