"""What a component's `update_build_config` changes its form with."""

from collections.abc import Callable, Iterable
from typing import Any


class dotdict(dict[str, Any]):
    """A dictionary whose keys are also attributes. A key that it lacks reads as an empty one."""

    def __missing__(self, key: str) -> "dotdict":
        return dotdict()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in self:
            # Stored back, so that changes to a nested dictionary last.
            setattr(self, name, self[name])
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        is_plain = isinstance(value, dict) and not isinstance(value, dotdict)
        self[name] = dotdict(value) if is_plain else value

    def __delattr__(self, name: str) -> None:
        if name not in self:
            raise AttributeError(name)
        del self[name]


def set_field_display(build_config: dotdict, field: str, value: bool | None = None) -> dotdict:
    if isinstance(settings := build_config.get(field), dict) and "show" in settings:
        settings["show"] = value
    return build_config


def set_field_advanced(build_config: dotdict, field: str, value: bool | None = None) -> dotdict:
    if isinstance(settings := build_config.get(field), dict):
        settings["advanced"] = bool(value)
    return build_config


def _for_several(set_one: Callable[[dotdict, str, Any], dotdict]) -> Callable[..., dotdict]:
    def set_several(
        build_config: dotdict,
        fields: dict[str, bool] | None = None,
        value: bool | None = None,
        field_list: Iterable[str] | None = None,
    ) -> dotdict:
        settings = dict.fromkeys(field_list or (), value) if fields is None else fields
        for field, setting in settings.items():
            set_one(build_config, field, setting)
        return build_config

    return set_several


set_multiple_field_display = _for_several(set_field_display)
set_multiple_field_advanced = _for_several(set_field_advanced)


def add_fields(build_config: dotdict, fields: dict[str, Any]) -> dotdict:
    build_config.update(fields)
    return build_config


def update_fields(build_config: dotdict, fields: dict[str, Any]) -> dotdict:
    return add_fields(build_config, {name: fields[name] for name in fields if name in build_config})


def delete_fields(build_config: dotdict, fields: Iterable[str]) -> dotdict:
    for name in list(fields):
        build_config.pop(name, None)
    return build_config


def get_fields(build_config: dotdict, fields: Iterable[str] | None = None) -> dict[str, Any]:
    names = build_config if fields is None else fields
    return {name: build_config[name] for name in names if name in build_config}


def update_input_types(build_config: dotdict) -> dotdict:
    for field in build_config.values():
        if isinstance(field, dict):
            field["input_types"] = field.get("input_types") or []
        elif getattr(field, "input_types", ()) is None:
            field.input_types = []
    return build_config


def merge_build_configs(base_config: dotdict, override_config: dotdict) -> dotdict:
    merged = dotdict(base_config)
    for name, field in override_config.items():
        are_fields = isinstance(field, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | field if are_fields else field
    return merged


def set_current_fields(
    build_config: dotdict,
    action_fields: dict[str, list[str]],
    selected_action: str | None = None,
    default_fields: Iterable[str] | None = ("code", "_type"),
    func: Callable[[dotdict, str, bool], dotdict] = set_field_display,
    default_value: bool | None = None,
) -> dotdict:
    """Shows the fields of the selected action and the default ones, and hides the others."""
    hidden = bool(default_value)
    settings = dict.fromkeys(action_fields.get(selected_action or "", ()), not hidden)
    if selected_action is None or selected_action in action_fields:
        others = (fields for action, fields in action_fields.items() if action != selected_action)
        settings |= {field: hidden for fields in others for field in fields}
    for field, value in (settings | dict.fromkeys(default_fields or (), not hidden)).items():
        build_config = func(build_config, field, value)
    return build_config
