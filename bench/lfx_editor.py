"""What Langflow's editor asks of its server. This runs in lfx's environment: see `lfx_process`."""

import inspect
import json
from typing import Any

from fastapi.encoders import jsonable_encoder
from lfx.custom.custom_component.component import Component
from lfx.custom.utils import build_custom_component_template, get_instance_name
from lfx.schema.dotdict import dotdict


async def describe(code: str) -> tuple[str, Any]:
    """A component's type name, and the node that the editor would show for it."""
    node, component = build_custom_component_template(Component(_code=code))
    return get_instance_name(component), jsonable_encoder(node)


async def refresh(node: dict[str, Any], changed: list[str]) -> Any:
    """Let a component add the fields and outputs that follow from its changed values."""
    _, component = build_custom_component_template(
        Component(_code=node["template"]["code"]["value"])
    )
    for name in changed:
        field = node["template"][name]
        if field["type"] in ("prompt", "mustache"):
            node = await component.update_frontend_node(node, json.loads(json.dumps(node)))
            continue
        template = component.update_build_config(dotdict(node["template"]), field["value"], name)
        template = await template if inspect.isawaitable(template) else template
        template.pop("custom_fields", None)  # Prompt leaves its notes among the fields.
        node["template"] = template
        node = await component.run_and_validate_update_outputs(node, name, field["value"])
    return jsonable_encoder(node)


async def as_tool(node: dict[str, Any]) -> Any:
    """The node with its one output of tools, and the rows that describe them."""
    template = node["template"]
    _, component = build_custom_component_template(Component(_code=template["code"]["value"]))
    values = {name: field.get("value") for name, field in template.items() if name[0] != "_"}
    component.set_attributes(
        {name: values[name] for name in values if values[name] and name != "code"}
    )
    return jsonable_encoder(
        await component.run_and_validate_update_outputs(node, "tool_mode", True)
    )
