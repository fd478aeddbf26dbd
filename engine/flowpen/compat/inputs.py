"""The typed inputs: each one's defaults, and how it converts a value."""

from typing import Any

from flowpen.compat import conversions
from flowpen.compat.data import Data
from flowpen.compat.form import FieldTypes, Input
from flowpen.compat.message import Message


class _TypedInput(Input):
    value: Any = ""


class StrInput(_TypedInput):
    load_from_db = False

    def _convert(self, value: Any) -> Any:
        if not self.is_list:
            return self._convert_one(value)
        items = value if isinstance(value, list | tuple) else [value] if value else []
        return [self._convert_one(item) for item in items]

    def _convert_one(self, value: Any) -> Any:
        return value


class MessageInput(StrInput):
    input_types = ["Message"]
    _convert_one = staticmethod(conversions.to_message)


class MessageTextInput(StrInput):
    input_types = ["Message"]
    _convert_one = staticmethod(conversions.to_text)


class MultilineInput(MessageTextInput):
    multiline: bool = True


class MultilineSecretInput(MultilineInput):
    password = True


class QueryInput(MessageTextInput):
    field_type = FieldTypes.QUERY


class SecretStrInput(_TypedInput):
    input_types = []
    password = True
    load_from_db = True
    _convert = staticmethod(conversions.to_text)


class DefaultPromptField(_TypedInput):
    input_types = ["Message"]
    multiline: bool = True


class PromptInput(_TypedInput):
    field_type = FieldTypes.PROMPT


class MustachePromptInput(PromptInput):
    field_type = FieldTypes.MUSTACHE_PROMPT


class CodeInput(_TypedInput):
    field_type = FieldTypes.CODE


class _RangeInput(_TypedInput):
    range_spec: Any = None


class IntInput(_RangeInput):
    field_type = FieldTypes.INTEGER
    value = 0
    _convert = staticmethod(conversions.to_int)


class FloatInput(_RangeInput):
    field_type = FieldTypes.FLOAT
    _convert = staticmethod(conversions.to_float)


class SliderInput(_RangeInput):
    field_type = FieldTypes.SLIDER


class BoolInput(_TypedInput):
    field_type = FieldTypes.BOOLEAN
    value = False
    _convert = staticmethod(conversions.to_bool)


class NestedDictInput(_TypedInput):
    field_type = FieldTypes.NESTED_DICT
    value = {}
    _convert = staticmethod(conversions.to_dict)


class DictInput(_TypedInput):
    field_type = FieldTypes.DICT
    value = {}

    def _convert(self, value: Any) -> Any:
        if isinstance(value, Data) and not isinstance(value, Message):
            return dict(value.data)
        # Early releases allowed a list of pairs as the default.
        return value if isinstance(value, list) else conversions.to_dict(value)


class TableInput(_TypedInput):
    field_type = FieldTypes.TABLE
    input_types = ["DataFrame", "Table"]
    is_list = True
    table_schema: Any = None
    _convert = staticmethod(conversions.to_rows)


class HandleInput(_TypedInput):
    field_type = FieldTypes.OTHER
    input_types = []


class JSONInput(HandleInput):
    input_types = ["Data", "JSON"]


DataInput = JSONInput


class DataFrameInput(HandleInput):
    input_types = ["DataFrame", "Table"]


class _ChoiceInput(_TypedInput):
    options: list[Any] = []


class DropdownInput(_ChoiceInput):
    options_metadata: list[Any] = []
    combobox: bool = False


class MultiselectInput(_ChoiceInput):
    is_list = True
    _convert = staticmethod(conversions.to_choices)


class ActionPickerInput(MultiselectInput):
    field_type = FieldTypes.ACTION_PICKER


class TabInput(_ChoiceInput):
    field_type = FieldTypes.TAB

    def _convert(self, value: Any) -> Any:
        if value != "" and value not in self.options:
            raise ValueError(f"takes one of {self.options}, not {value!r}")
        return value


class SortableListInput(_ChoiceInput):
    field_type = FieldTypes.SORTABLE_LIST


class ConnectionInput(_ChoiceInput):
    field_type = FieldTypes.CONNECTION


class DurationInput(_ChoiceInput):
    field_type = FieldTypes.DURATION
    options = ["Minutes", "Hours", "Days"]
    value = {"value": 0, "unit": "Days"}

    def _convert(self, value: Any) -> Any:
        given = value if isinstance(value, dict) else {"value": value}
        return {"value": conversions.to_int(given.get("value")), "unit": given.get("unit", "Days")}


class FileInput(_TypedInput):
    field_type = FieldTypes.FILE
    file_path: Any = ""
    file_types: list[str] = []


class ModelInput(_TypedInput):
    field_type = FieldTypes.MODEL
    input_types = ["LanguageModel"]

    def _convert(self, value: Any) -> Any:
        return value or None


class ToolsInput(_TypedInput):
    field_type = FieldTypes.TOOLS
    is_list = True
    value = []


class McpInput(_TypedInput):
    field_type = FieldTypes.MCP
    value = {}


class AuthInput(_TypedInput):
    field_type = FieldTypes.AUTH
    show = False


class LinkInput(_TypedInput):
    field_type = FieldTypes.LINK


class DataDisplayInput(_TypedInput):
    field_type = FieldTypes.DATA_DISPLAY
