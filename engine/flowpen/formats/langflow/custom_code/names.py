"""What `flowpen.compat` offers under Langflow's names. Importing this loads none of it."""

SDK = "flowpen.compat"
DATAFRAME = f"{SDK}.dataframe"
LANGFLOW_PACKAGES = ("lfx", "langflow")

Homes = dict[str, str]
"""By name, the module that defines it."""


def _in(module: str, names: str) -> Homes:
    return dict.fromkeys(names.split(), module)


def _ours(module: str, names: str) -> Homes:
    return _in(f"{SDK}.{module}", names)


_COMPONENTS = _ours("component", "Component CustomComponent")
_DATA = _ours("data", "Data JSON Record custom_serializer serialize_data")
_MESSAGE = _ours("message", "Message")
_TABLES = _in(DATAFRAME, "DataFrame Table")
_DOTDICT = _ours("build_config", "dotdict")
_RANGE = _ours("form", "RangeSpec")
_FIELDS = _ours("form", "Input Output UNDEFINED")
_COMMON_INPUTS = _ours(
    "inputs",
    """BoolInput CodeInput DataInput DictInput DropdownInput FileInput FloatInput HandleInput
    IntInput JSONInput LinkInput MessageInput MessageTextInput MultilineInput MultilineSecretInput
    MultiselectInput NestedDictInput PromptInput SecretStrInput SliderInput StrInput TableInput""",
)
_INPUTS = _COMMON_INPUTS | _ours(
    "inputs",
    """ActionPickerInput AuthInput ConnectionInput DataDisplayInput DataFrameInput
    DefaultPromptField DurationInput McpInput ModelInput MustachePromptInput QueryInput
    SortableListInput TabInput ToolsInput""",
)
_FORM = _INPUTS | _FIELDS | _ours("form", "FieldTypes")
_PROPERTIES = _ours("content", "Properties Source Usage")
_CONTENT = _ours(
    "content",
    "CodeContent ContentBlock ErrorContent JSONContent MediaContent TextContent ToolContent",
)
_TYPES = (
    _DATA
    | _TABLES
    | _RANGE
    | _in("typing", "Callable Text")
    | _ours("form", "Code NestedDict Object")
)
_LOGGER = _ours("logger", "logger")
_HELPERS = _ours(
    "helpers",
    "clean_string data_to_text data_to_text_list docs_to_data messages_to_text safe_convert",
)

_UNDER_LANGFLOW: dict[str, Homes] = {
    "": _COMPONENTS,
    "base.data.utils": _ours("form", "IMG_FILE_TYPES TEXT_FILE_TYPES"),
    "base.io.chat": _ours("component", "ChatComponent"),
    "base.io.text": _ours("component", "TextComponent"),
    "base.langchain_utilities.model": _ours("component", "LCToolComponent"),
    "base.prompts.utils": _ours("message", "dict_values_to_string"),
    "custom": _COMPONENTS,
    "custom.custom_component": _COMPONENTS,
    "custom.custom_component.component": _COMPONENTS,
    "custom.custom_component.custom_component": _COMPONENTS,
    "field_typing": _TYPES | _FIELDS,
    "field_typing.constants": _TYPES,
    "field_typing.range_spec": _RANGE,
    "helpers": _HELPERS,
    "helpers.data": _HELPERS,
    "inputs": _FORM,
    "inputs.input_mixin": _ours("form", "FieldTypes"),
    "inputs.inputs": _FORM,
    "interface.custom.custom_component": _COMPONENTS,
    "io": _FORM,
    "log": _LOGGER,
    "log.logger": _LOGGER,
    "logging": _LOGGER,
    "logging.logger": _LOGGER,
    "memory": _ours("memory", "aget_messages astore_message get_messages store_message"),
    "schema": _DATA | _MESSAGE | _TABLES | _DOTDICT,
    "schema.content_block": _CONTENT,
    "schema.content_types": _CONTENT,
    "schema.data": _DATA,
    "schema.dataframe": _TABLES | _DATA,
    "schema.dotdict": _DOTDICT,
    "schema.message": _MESSAGE | _DATA | _CONTENT,
    "schema.properties": _PROPERTIES,
    "schema.table": _ours("form", "Column EditMode FormatterType TableOptions TableSchema"),
    "template": _FIELDS,
    "template.field": _FIELDS,
    "template.field.base": _FIELDS,
    "utils.async_helpers": _ours("helpers", "run_until_complete"),
    "utils.component_utils": _ours(
        "build_config", "set_current_fields set_field_advanced set_field_display"
    ),
    "utils.util": _ours("helpers", "unescape_string"),
    "utils.constants": _ours(
        "message",
        "MESSAGE_SENDER_AI MESSAGE_SENDER_NAME_AI MESSAGE_SENDER_NAME_USER MESSAGE_SENDER_USER",
    ),
}

MODULES: dict[str, Homes] = {
    **{
        f"{package}.{path}".rstrip("."): homes
        for package in LANGFLOW_PACKAGES
        for path, homes in _UNDER_LANGFLOW.items()
    },
    # Langflow brings these along, so components use them without a thought.
    "fastapi.encoders": _ours("encoding", "jsonable_encoder"),
    "loguru": _LOGGER,
}
"""By import path, the names in it."""

PRE_IMPORTED: Homes = {
    **_COMMON_INPUTS,
    **_TABLES,
    **_LOGGER,
    **_ours("data", "Data JSON"),
    **_ours("form", "Output"),
    **_ours("modules", "ast contextlib copy importlib sys warnings"),
    **_in("typing", "Optional Union"),
    **_in("functools", "lru_cache"),
    **_in("pydantic", "ValidationError"),
}
"""The names that Langflow lets a component use without importing them."""

PRE_IMPORTED_FROM_LANGCHAIN = frozenset(
    {
        *("AgentExecutor", "BaseChatMemory", "BaseChatMessageHistory", "BaseChatModel"),
        *("BaseDocumentCompressor", "BaseLLM", "BaseLLMOutputParser", "BaseLanguageModel"),
        *("BaseLoader", "BaseMemory", "BaseOutputParser", "BasePromptTemplate", "BaseRetriever"),
        *("BaseTool", "Chain", "ChatPromptTemplate", "Document", "Embeddings", "PromptTemplate"),
        *("TextSplitter", "Tool", "VectorStore", "VectorStoreRetriever"),
    }
)

LACKING_ON_SELF = frozenset(
    {
        *("alist_flows", "get_full_path", "get_variable", "get_variables", "list_flows"),
        *("list_key_names", "load_flow", "resolve_connection", "run_flow", "to_toolkit"),
        *("_send_message_event", "_update_stored_message", "aget_flow_by_id_or_name"),
        *("alist_flows_by_flow_folder", "alist_flows_by_folder_id", "build_results"),
        *("get_incoming_edge_by_target_param", "send_error", "to_frontend_node"),
    }
)
"""Methods of Langflow's components that reach into its server."""

OFFERED_ON = {
    "graph": frozenset(
        {
            *("conditional_exclusion_sources", "conditionally_excluded_vertices", "context"),
            *("exclude_branch_conditionally", "flow_id", "flow_name", "mark_branch", "run_id"),
            *("session_id", "user_id"),
        }
    ),
    "_vertex": frozenset(
        {"_accumulate_upstream_token_usage", "display_name", "graph", "id", "outputs"}
    ),
}
"""What `self.graph` and `self._vertex` have."""


def is_ours_to_serve(module: str) -> bool:
    return module in MODULES or module.partition(".")[0] in LANGFLOW_PACKAGES


def home_of(module: str, name: str) -> str | None:
    return MODULES.get(module, {}).get(name)
