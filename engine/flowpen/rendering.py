"""How a value is written into text. Formats differ here, so a template names its style."""

import json
from typing import Any, Literal

from msgspec import Struct

from flowpen.values import plain


class Style(Struct, frozen=True, omit_defaults=True):
    """Text is always written as it is, which lets a reply stream it piece by piece."""

    other: Literal["json"] = "json"


PLAIN = Style()


def render(value: Any, style: Style = PLAIN) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return json.dumps(plain(value), ensure_ascii=False)
