"""The JSON Schema of a flow file, derived from its shape and from the components' classes."""

from typing import Any

import msgspec

from flowpen import registry
from flowpen.formats.native.document import FlowFile, NodeEntry

_REFERENCE = {"type": "string", "pattern": r"\{\{"}


def flow_schema() -> dict[str, Any]:
    names = sorted(registry.names())
    components = [registry.load(name) for name in names]
    (root, *_), definitions = msgspec.json.schema_components([FlowFile, *components])
    _, file_shapes = msgspec.json.schema_components([FlowFile])
    for name in definitions.keys() - file_shapes.keys():
        # A reference can stand for any value of a component, at any depth.
        fields = definitions[name].get("properties", {})
        fields |= {field: {"anyOf": [schema, _REFERENCE]} for field, schema in fields.items()}
    node = definitions[NodeEntry.__name__]
    node["properties"]["use"]["enum"] = names
    node["allOf"] = [
        {
            "if": {"properties": {"use": {"const": name}}},
            "then": {"properties": {"with": {"$ref": f"#/$defs/{component.__name__}"}}},
        }
        for name, component in zip(names, components, strict=True)
        if not component.has_code
    ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
