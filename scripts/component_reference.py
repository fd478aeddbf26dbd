"""Writes docs/components.md from the components' classes."""

import inspect
import json
from pathlib import Path

import msgspec

from flowpen import registry

PAGE = Path(__file__).parents[1] / "docs" / "components.md"
_HEAD = """# Components

What a node of a [flow](flows.md) can `use`. `make docs` writes this page from the classes in
`engine/flowpen/components`.
"""


def page() -> str:
    names = sorted(registry.names())
    classes = [registry.load(name) for name in names]
    _, shapes = msgspec.json.schema_components(classes)
    sections = [_HEAD]
    for name, component in zip(names, classes, strict=True):
        shape = shapes.pop(component.__name__)
        outputs = [f"| `{output}` | {text} |" for output, text in component.outputs.items()]
        sections += [f"## `{name}`\n", f"{inspect.getdoc(component)}\n", _fields(shape)]
        if outputs:
            sections.append("\n".join(["| Output | Is |", "|---|---|", *outputs, ""]))
    sections.append("## Values that fields take\n")
    for name, shape in sorted(shapes.items()):
        sections += [f"### {name}\n", _fields(shape)]
    return "\n".join(sections)


def _fields(shape: dict) -> str:
    rows = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, field in shape["properties"].items():
        default = "required" if name in shape.get("required", ()) else ""
        if field.get("default") not in (None, "", [], {}):
            default = f"`{json.dumps(field['default'])}`"
        rows.append(f"| `{name}` | {_type(field)} | {default} | {field.get('description', '')} |")
    return "\n".join([*rows, ""])


def _type(field: dict) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if "anyOf" in field:
        return " or ".join(map(_type, field["anyOf"]))
    if field.get("items"):
        return f"list of {_type(field['items'])}"
    return {"string": "text", "array": "list"}.get(kind := field.get("type", "any"), kind)


if __name__ == "__main__":
    PAGE.write_text(page())
