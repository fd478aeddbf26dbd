"""What is said about a flow, apart from its file: its name, its project, how it is offered."""

import re
from contextlib import suppress
from typing import Annotated, Any
from uuid import UUID

import msgspec
from msgspec import Meta

from flowpen.errors import BadInput

_MAX_NAME_LENGTH = 240
_MAX_DESCRIPTION_LENGTH = 10_000
_ENDPOINT_NAME = re.compile(r"[A-Za-z0-9_-]{1,240}")

_Short = Annotated[str, Meta(max_length=_MAX_NAME_LENGTH)]
_TYPES: dict[str, Any] = {
    "name": str,
    "description": str,
    "endpoint_name": str,
    "folder_id": _Short,
    "mcp_enabled": bool,
    "action_name": _Short,
    "action_description": Annotated[str, Meta(max_length=_MAX_DESCRIPTION_LENGTH)],
    "tags": Annotated[list[_Short], Meta(max_length=100)],
    "locked": bool,
    "is_component": bool,
    "icon": _Short,
    "icon_bg_color": _Short,
}
_CAN_BE_UNSET = {"endpoint_name", "action_name", "action_description", "icon", "icon_bg_color"}


def labels_in(fields: dict[str, Any]) -> dict[str, Any]:
    """Those among the fields of a flow in Langflow's shape. Null unsets what can be unset."""
    labels: dict[str, Any] = {}
    for name in _TYPES.keys() & fields.keys():
        if name in _CAN_BE_UNSET and fields[name] in (None, ""):
            labels[name] = None
        elif fields[name] is not None:
            try:
                labels[name] = msgspec.convert(fields[name], _TYPES[name])
            except msgspec.ValidationError as error:
                raise BadInput(f"the flow's {name} is wrong: {error}") from None
    return labels


def check_labels(labels: dict[str, Any]) -> None:
    name, description = labels.get("name", "-"), labels.get("description", "")
    if not 0 < len(name.strip()) <= _MAX_NAME_LENGTH:
        raise BadInput(f"a flow's name has 1 to {_MAX_NAME_LENGTH} characters")
    if len(description) > _MAX_DESCRIPTION_LENGTH:
        raise BadInput(f"a flow's description has at most {_MAX_DESCRIPTION_LENGTH:,} characters")
    if (endpoint := labels.get("endpoint_name")) and not _ENDPOINT_NAME.fullmatch(endpoint):
        raise BadInput("an endpoint name has only letters, digits, '-' and '_'")


def as_uuid(given: object) -> str | None:
    with suppress(ValueError):
        return str(UUID(given)) if isinstance(given, str) else None
    return None
