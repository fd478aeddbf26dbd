"""The parts of a component's form, apart from the typed inputs."""

from collections.abc import Mapping
from enum import Enum, StrEnum
from typing import Any, TypeVar

from flowpen.compat.model import Model

NestedDict = dict[str, Any]

IMG_FILE_TYPES = ["jpg", "jpeg", "png", "bmp", "image"]
TEXT_FILE_TYPES = [
    *("csv", "docx", "htm", "html", "js", "json", "md", "mdx", "pdf", "py", "sh", "sql", "ts"),
    *("tsx", "txt", "xml", "yaml", "yml"),
]


class Code:
    pass


class Object:
    pass


LanguageModel = TypeVar("LanguageModel")
Memory = TypeVar("Memory")
OutputParser = TypeVar("OutputParser")
Retriever = TypeVar("Retriever")


class _Undefined(Enum):
    undefined = "__UNDEFINED__"


UNDEFINED = _Undefined.undefined


class FieldTypes(StrEnum):
    ACTION_PICKER = "actionPicker"
    AUTH = "auth"
    BOOLEAN = "bool"
    CODE = "code"
    CONNECTION = "connect"
    DATA_DISPLAY = "data_display"
    DICT = "dict"
    DURATION = "duration"
    FILE = "file"
    FLOAT = "float"
    INTEGER = "int"
    LINK = "link"
    MCP = "mcp"
    MODEL = "model"
    MUSTACHE_PROMPT = "mustache"
    NESTED_DICT = "NestedDict"
    OTHER = "other"
    PROMPT = "prompt"
    QUERY = "query"
    SLIDER = "slider"
    SORTABLE_LIST = "sortableList"
    TAB = "tab"
    TABLE = "table"
    TEXT = "str"
    PASSWORD = "str"
    TOOLS = "tools"


_SAVED_NAMES = {"field_type": "type", "is_list": "list", "file_types": "fileTypes"}


class Input(Model):
    """A field of the form. Settings that only the editor reads are kept, and not checked."""

    field_type: Any = FieldTypes.TEXT
    name: str = ""
    display_name: str | None = None
    info: str | None = ""
    placeholder: str = ""
    value: Any = None
    input_types: list[str] | None = None
    is_list: bool = False
    required: bool = False
    show: bool = True
    advanced: bool = False
    dynamic: bool = False
    title_case: bool = False
    tool_mode: bool = False
    password: bool | None = None
    load_from_db: bool | None = None
    real_time_refresh: bool | None = None

    def __init__(self, /, **settings: Any) -> None:
        for name, saved_name in _SAVED_NAMES.items():
            if saved_name in settings:
                settings[name] = settings.pop(saved_name)
        super().__init__(**settings)
        self.__dict__["_has_value"] = False
        if "value" in settings:
            self.value = settings["value"]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "value":
            try:
                value = self._convert(value)
            except ValueError as error:
                raise ValueError(f"the input '{self.name}' {error}") from None
            self.__dict__["_has_value"] = True
        self.__dict__[name] = value

    def _convert(self, value: Any) -> Any:
        return value

    def value_when_unset(self) -> Any:
        """What the component reads when the node gives nothing for this input."""
        return self.value if self.__dict__["_has_value"] else self.value or None

    def to_dict(self) -> dict[str, Any]:
        """The field as a node's template holds it."""
        return self.model_dump(by_alias=True, exclude_none=True)

    def _dumped_fields(self, mode: str, by_alias: bool) -> Mapping[str, Any]:
        fields = self.model_fields | self.__dict__ | {"_input_type": type(self).__name__}
        del fields["_has_value"]
        names = _SAVED_NAMES if by_alias else {"field_type": "type"}
        return {names.get(name, name): value for name, value in fields.items()}


class Output(Model):
    types: list[str] = []
    selected: str | None = None
    name: str = ""
    hidden: bool | None = None
    display_name: str | None = None
    method: str | None = None
    value: Any = UNDEFINED
    cache: bool = True
    required_inputs: list[str] | None = None
    allows_loop: bool = False
    loop_types: list[str] | None = None
    group_outputs: bool = False
    options: Any = None
    tool_mode: bool = True

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self.display_name = self.display_name or self.name

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class RangeSpec(Model):
    step_type: str = "float"
    min: float = -1.0
    max: float = 1.0
    step: float = 0.1


class EditMode(StrEnum):
    INLINE = "inline"
    MODAL = "modal"
    POPOVER = "popover"


class FormatterType(StrEnum):
    boolean = "boolean"
    date = "date"
    json = "json"
    number = "number"
    text = "text"


class _Settings(Model):
    """Keeps whatever it is given, for the editor."""

    def _dumped_fields(self, mode: str, by_alias: bool) -> Mapping[str, Any]:
        return self.__dict__


class Column(_Settings):
    pass


class TableSchema(_Settings):
    pass


class TableOptions(_Settings):
    pass
