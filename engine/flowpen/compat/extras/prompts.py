"""What an edited Prompt component reshapes its form with."""

from typing import Any

from flowpen.compat.inputs import DefaultPromptField
from flowpen.formats.langflow.builtins.prompt import variables_in
from flowpen.formats.langflow.forms import Form, carry_over

_TAKEN = ("code", "template")


def validate_prompt(
    prompt_template: str, silent_errors: bool = False, is_mustache: bool = False
) -> list[str]:
    """The template's variables."""
    names = variables_in(prompt_template, is_mustache)
    for name in names:
        if not name.replace("-", "_").isidentifier() or name[0] == "_" or name in _TAKEN:
            raise ValueError(f"a prompt's variable cannot be called '{name[:100]}'")
    return names


def process_prompt_template(
    template: str,
    name: str,
    custom_fields: dict[str, Any] | None,
    frontend_node_template: Form,
    is_mustache: bool = False,
) -> list[str]:
    """Gives the form a field for each variable, and drops those of variables that have gone."""
    names = validate_prompt(template, is_mustache=is_mustache)
    added = {} if custom_fields is None else custom_fields
    for gone in set(added.get(name) or ()).difference(names):
        frontend_node_template.pop(gone, None)
    for each in names:
        value = frontend_node_template.get(each, {}).get("value", "")
        field = DefaultPromptField(name=each, display_name=each, value=value)
        frontend_node_template[each] = field.to_dict()
    added[name] = list(names)
    return names


def update_template_values(new_template: Form, previous_template: Form) -> None:
    carry_over({"template": new_template, "edited": False}, {"template": previous_template})
