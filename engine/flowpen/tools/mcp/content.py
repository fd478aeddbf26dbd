"""Turns the result of an MCP tool into parts."""

import base64
import mimetypes
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from mcp_types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from flowpen.errors import RunError
from flowpen.files import UNKNOWN_TYPE, File
from flowpen.tools.results import Json, Link, Part, Text, ToolResult


def parts_from(result: CallToolResult) -> list[Part]:
    parts = list(map(_part, result.content))
    if result.structured_content is not None:
        parts = _with_structure(parts, result.structured_content)
    if result.is_error:
        raise RunError(ToolResult(parts).text or "the tool failed", code="tool_failed")
    return parts or [Text("")]


def _part(block: ContentBlock) -> Part:
    match block:
        case TextContent():
            return Text(block.text)
        case ImageContent() | AudioContent():
            name = block.type + (mimetypes.guess_extension(block.mime_type) or "")
            return _file(name, block.mime_type, block.data)
        case ResourceLink():
            return Link(block.uri, block.title or block.name)
        case EmbeddedResource(resource=resource):
            if isinstance(resource, TextResourceContents):
                return Text(resource.text)
            name = unquote(urlsplit(resource.uri).path.rpartition("/")[2])
            return _file(name or "file", resource.mime_type, resource.blob)


def _file(name: str, media_type: str | None, encoded: str) -> File:
    try:
        data = base64.b64decode(encoded + "==")  # Some servers leave the padding out.
    except ValueError:
        raise RunError(f"the server's '{name}' is not base64", code="tool_failed") from None
    return File(name, media_type or UNKNOWN_TYPE, data, size=len(data))


def _with_structure(parts: list[Part], structured: Any) -> list[Part]:
    """Servers repeat structured content as text, and a model should read it only once."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    others = [part for part in parts if not isinstance(part, Text)]
    if _spells(texts, [structured]):
        return [Json(structured), *others]
    match structured:
        # The official SDK wraps what is not an object, and writes a list as one text an item.
        case {"result": value} if len(structured) == 1:
            if texts == [value]:
                return parts
            if _spells(texts, [value]) or (not others and _spells(texts, value)):
                return [Json(value), *others]
    return [*parts, Json(structured)]


def _spells(texts: list[str], values: Any) -> bool:
    if not isinstance(values, list) or len(texts) != len(values):
        return False
    try:
        pairs = zip(texts, values, strict=True)
        return all(text == value or msgspec.json.decode(text) == value for text, value in pairs)
    except (msgspec.DecodeError, RecursionError):
        return False
