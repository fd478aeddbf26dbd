"""How a value is written into text. Formats differ here, so a template names its style."""

import json
import math
import re
from typing import Any, Literal

from msgspec import Struct

from flowpen.values import Table, plain


class Style(Struct, frozen=True, omit_defaults=True):
    """Text is always written as it is, which lets a reply stream it piece by piece."""

    records: Literal["json", "ascii json", "json block", "text", "text or python"] = "json"
    """`text` is the record's field of that name. `python` is the way that Python prints it."""
    lists: Literal["json", "lines", "python"] = "json"
    tables: Literal["json", "markdown", "tidy markdown"] = "json"
    """Tidying drops empty rows, and the blank lines within a cell."""


PLAIN = Style()


def render(value: Any, style: Style = PLAIN) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, Table):
        if style.tables != "json":
            return _markdown(value, tidy=style.tables == "tidy markdown")
    elif isinstance(value, dict):
        return _record(value, style)
    elif isinstance(value, list) and style.lists != "json":
        texts = [render(item, style) for item in value]
        return "\n".join(texts) if style.lists == "lines" else str([str(text) for text in texts])
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def _record(record: dict[str, Any], style: Style) -> str:
    match style.records:
        case "text or python" if "text" not in record:
            return str(plain(record))
        case "text" | "text or python":
            return render(record.get("text"))
        case "json block":
            return f"```json\n{json.dumps(plain(record), ensure_ascii=False, indent=2)}\n```"
    return json.dumps(plain(record), ensure_ascii=style.records == "ascii json")


def _markdown(table: Table, *, tidy: bool) -> str:
    from tabulate import tabulate

    columns = list(dict.fromkeys(name for row in table for name in row))
    rows = [[_cell(row.get(name), tidy=tidy) for name in columns] for row in table]
    if tidy:
        rows = [row for row in rows if any(cell is not None for cell in row)]
    # tabulate's own format rounds numbers to six digits.
    return tabulate(rows, columns, tablefmt="pipe", floatfmt=".15g")


def _cell(value: Any, *, tidy: bool) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r\n?", "\n", value).strip("\n")
    if tidy:
        text = "" if text.isspace() else re.sub(r"\n+", "\n", text)
    return text.replace("\n", "<br/>").replace("|", r"\|")
