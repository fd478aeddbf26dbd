"""The example flows, ready to be sent to `POST /flows/`."""

from functools import cache
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import msgspec

from flowpen.formats import envelopes, parse

_FOLDER = Path(__file__).parent.parent / "examples"


@cache
def examples() -> list[dict[str, Any]]:
    return [_shown(path) for path in sorted(_FOLDER.glob("*.yaml"))]


def _shown(path: Path) -> dict[str, Any]:
    document = parse(content := path.read_bytes())
    return {
        "id": uuid5(NAMESPACE_URL, f"flowpen:examples/{path.name}"),
        "name": document.get("name", path.stem),
        "description": document.get("description", ""),
        "format": "flowpen",
        "is_component": False,
        "data": msgspec.Raw(envelopes.data_holding(content)),
    }
