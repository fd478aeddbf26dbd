"""How inputs convert the values that they are given. An error continues "the input 'x' ..."."""

import json
from typing import Any

from flowpen.compat.data import Data
from flowpen.compat.message import STREAMS, Message
from flowpen.values import cut

_BOOLEANS = {
    **dict.fromkeys(("True", "true", "1", "yes"), True),
    **dict.fromkeys(("False", "false", "0", "no"), False),
}


def to_text(value: Any) -> Any:
    if value is None or isinstance(value, (str, *STREAMS)):
        return value
    if isinstance(value, dict):
        value = Message(**value)
    if isinstance(value, Message):
        return value.text
    if not isinstance(value, Data):
        raise _refusal("text", value)
    if value.text_key not in value.data:
        keys = ", ".join(map(str, value.data)) or "none"
        raise ValueError(f"needs Data with the key '{value.text_key}', but its keys are: {keys}")
    return value.data[value.text_key]


def to_message(value: Any) -> Any:
    if value is None or isinstance(value, Message):
        return value
    if isinstance(value, dict):
        return Message(**value)
    if isinstance(value, (str, *STREAMS)):
        return Message(text=value)
    raise _refusal("a Message", value)


def to_int(value: Any) -> int:
    if isinstance(value, int):
        return value
    try:
        return int(_unwrapped(value))
    except (TypeError, ValueError):
        return int(to_float(value))


def to_float(value: Any) -> float:
    value = _unwrapped(value)
    try:
        return float((value.strip() if isinstance(value, str) else value) or 0)
    except (TypeError, ValueError):
        raise _refusal("a number", value) from None


def to_bool(value: Any) -> bool:
    value = _unwrapped(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in _BOOLEANS:
        return _BOOLEANS[value]
    raise _refusal("true or false", value)


def to_dict(value: Any) -> Any:
    value = _unwrapped(value)
    if isinstance(value, str):
        try:
            value = json.loads(value.strip() or "{}")
        except ValueError as error:
            raise ValueError(f"takes a JSON object: {error}") from None
    if value is None or isinstance(value, dict):
        return value
    raise _refusal("a JSON object", value)


def to_rows(value: Any) -> list[Any]:
    if isinstance(value, dict | Data):
        return [value]
    rows = value.to_dict("records") if hasattr(value, "iterrows") else value
    if isinstance(rows, list) and all(isinstance(row, dict | Data) for row in rows):
        return rows
    raise _refusal("a table, or a list of dictionaries or Data", value)


def to_choices(value: Any) -> list[str]:
    if isinstance(value, list) and all(isinstance(choice, str) for choice in value):
        return value
    raise _refusal("a list of texts", value)


def _unwrapped(value: Any) -> Any:
    return value.get_text() if isinstance(value, Data) else value


def _refusal(wanted: str, value: Any) -> ValueError:
    given = repr(cut(value, 80)) if isinstance(value, str) else type(value).__name__
    return ValueError(f"takes {wanted}, not {given}")
