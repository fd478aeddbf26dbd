"""What Langflow's API wraps around a graph: `data` in a flow, and several flows in one file.

Langflow's tools take `data` for a canvas, and sort and prune it. So where they will see a flow of
another format, it travels as text in `data.file`, beside an empty canvas.
"""

import json
from typing import Any, NamedTuple

import msgspec

from flowpen.errors import BadFlow, TooLarge
from flowpen.formats.documents import is_json, parse, text_of
from flowpen.formats.ragflow import is_canvas
from flowpen.limits import MAX_FLOWS_PER_FILE

_NO_CANVAS: dict[str, Any] = {"nodes": [], "edges": []}


class Opened(NamedTuple):
    content: bytes
    """The flow's file. It is the envelope itself, byte for byte, if that holds a canvas."""
    fields: dict[str, Any]
    """What the envelope says of the flow."""
    is_blank: bool = False
    """The envelope had no `data`, so the content is an empty canvas."""


class _Envelope(msgspec.Struct):
    data: msgspec.Raw


def split(content: bytes) -> list[bytes]:
    """The file of each flow that an upload holds. A single flow stays byte for byte."""
    match parse(content):
        case {"flows": list(flows)} | list(flows):
            if not flows:
                raise BadFlow("the file holds no flows", code="not_a_flow")
            if len(flows) > MAX_FLOWS_PER_FILE:
                raise TooLarge(f"a file holds at most {MAX_FLOWS_PER_FILE} flows")
            return [json.dumps(flow).encode() for flow in flows]
    return [content]


def opened(content: bytes) -> Opened:
    document = parse(content) if is_json(content) else None
    if not isinstance(document, dict) or _is_another_format(document):
        return Opened(content, {})
    fields = {name: value for name, value in document.items() if name != "data"}
    match data := document.get("data"):
        case {"file": str(), "nodes": nodes} if nodes:
            raise BadFlow("this flow is in `data.file`, and cannot take Langflow's nodes too")
        case {"file": str(text)}:
            return Opened(text.encode(), fields)
        case dict() if _is_another_format(data):
            return Opened(json.dumps(data).encode(), fields)
        case None if "name" in fields and {"data", "is_component"} & document.keys():
            return Opened(json.dumps({**fields, "data": _NO_CANVAS}).encode(), fields, True)
    return Opened(content, fields if data else {})


def data_of(content: bytes) -> bytes:
    """As JSON, the graph of a Langflow export, or the whole document of any other format."""
    try:
        return bytes(msgspec.json.decode(content, type=_Envelope).data)
    except (msgspec.DecodeError, UnicodeError):
        document = parse(content)
        return msgspec.json.encode(document.get("data", document))


def data_holding(content: bytes) -> bytes:
    """As JSON, the `data` that carries a file of another format."""
    return msgspec.json.encode({**_NO_CANVAS, "file": text_of(content)})


def with_data(content: bytes, data: dict[str, Any]) -> bytes:
    """The file with other `data` in place of what `data_of` or `data_holding` gives."""
    document = parse(content)
    if "file" in data:
        return json.dumps({"data": data}).encode()
    is_wrapped = "data" in document and "flowpen" not in data
    return json.dumps({**document, "data": data} if is_wrapped else data).encode()


def _is_another_format(document: dict[str, Any]) -> bool:
    return "flowpen" in document or "app" in document or is_canvas(document)
