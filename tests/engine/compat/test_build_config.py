from flowpen.compat.build_config import dotdict, set_current_fields
from flowpen.compat.inputs import DropdownInput, StrInput


def form(*names):
    return dotdict({name: StrInput(name=name).to_dict() for name in names})


def test_an_input_is_saved_under_the_names_of_a_template():
    saved = DropdownInput(name="size", options=["s"], toggle=True).to_dict()

    assert saved.items() >= {"type": "str", "list": False, "toggle": True}.items()
    assert (saved["_input_type"], saved["options"]) == ("DropdownInput", ["s"])


def test_a_nested_setting_can_be_changed_by_attribute():
    config = form("a")

    config.a.show = False

    assert config["a"]["show"] is False


def test_choosing_an_action_hides_the_fields_of_the_others():
    config = set_current_fields(form("a", "b", "code"), {"A": ["a"], "B": ["b"]}, "A")

    assert [name for name, field in config.items() if field["show"]] == ["a", "code"]
