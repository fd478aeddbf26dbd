"""`flowpen.compat.editor`'s questions, for a component that needs lfx.

With no `code`, the class is the installed built-in of that name.
"""

from typing import Any

from lfx.custom.custom_component.component import Component
from lfx.custom.utils import build_custom_component_template, get_instance_name
from lfx.schema.dotdict import dotdict

from flowpen import tenant_code
from flowpen.formats.langflow.forms import Form
from flowpen.on_lfx import installed
from flowpen.on_lfx.boundary import as_json


async def describe(code: str, class_name: str, previous: Form | None) -> Form:
    form, component = _built(code, class_name)
    if previous:
        form = await tenant_code.call(component.update_frontend_node, form, previous)
    if isinstance(component, Component):
        form = await component.run_and_validate_update_outputs(form, "tool_mode", False)
    return _answer(component, form)


async def refresh(
    code: str,
    class_name: str,
    template: Form,
    values: dict[str, Any],
    field: str,
    field_value: Any,
    tool_mode: bool,
) -> Form:
    form, component = _built(code, class_name)
    if isinstance(component, Component):
        component.set_attributes(values)
    changed = dotdict(template)
    await tenant_code.call(lambda: component.update_build_config(changed, field_value, field))
    form |= {"template": changed, "tool_mode": tool_mode}
    if isinstance(component, Component):
        form = await component.run_and_validate_update_outputs(form, field, field_value)
    return _answer(component, form)


def _built(code: str, class_name: str) -> tuple[Form, Any]:
    holder = Component(_code=code or installed.source_of(installed.builtin_class(class_name)))
    form, component = build_custom_component_template(holder, class_name=class_name)
    return form, component


def _answer(component: Any, form: Form) -> Form:
    class_name, form = type(component).__name__, as_json(form)
    form["display_name"] = form.get("display_name") or class_name
    form["description"] = form.get("description") or ""
    form["metadata"] = {**(form.get("metadata") or {}), "component_class_name": class_name}
    described = {"name": get_instance_name(component), "class_name": class_name, "form": form}
    return {"components": [described]}
