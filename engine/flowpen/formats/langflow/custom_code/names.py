"""What `flowpen.compat` offers under Langflow's names. Importing this loads none of it."""

SDK = "flowpen.compat"
DATAFRAME = f"{SDK}.dataframe"
_EXTRAS = f"{SDK}.extras"
LANGFLOW_PACKAGES = ("lfx", "langflow")

Homes = dict[str, str]
"""By name, the module that defines it."""


def _in(module: str, names: str) -> Homes:
    return dict.fromkeys(names.split(), module)


def _ours(module: str, names: str) -> Homes:
    return _in(f"{SDK}.{module}", names)


def _extra(module: str, names: str) -> Homes:
    return _in(f"{_EXTRAS}.{module}", names)


_LANGCHAIN = {
    **_in("langchain_classic.agents", "AgentExecutor"),
    **_in("langchain_classic.base_memory", "BaseMemory"),
    **_in("langchain_classic.chains.base", "Chain"),
    **_in("langchain_classic.memory.chat_memory", "BaseChatMemory"),
    **_in("langchain_core.chat_history", "BaseChatMessageHistory"),
    **_in("langchain_core.document_loaders", "BaseLoader"),
    **_in("langchain_core.documents", "BaseDocumentCompressor Document"),
    **_in("langchain_core.embeddings", "Embeddings"),
    **_in("langchain_core.language_models", "BaseChatModel BaseLLM BaseLanguageModel"),
    **_in("langchain_core.output_parsers", "BaseLLMOutputParser BaseOutputParser"),
    **_in("langchain_core.prompts", "BasePromptTemplate ChatPromptTemplate PromptTemplate"),
    **_in("langchain_core.retrievers", "BaseRetriever"),
    **_in("langchain_core.tools", "BaseTool Tool"),
    **_in("langchain_core.vectorstores", "VectorStore VectorStoreRetriever"),
    **_in("langchain_text_splitters", "TextSplitter"),
}
_COMPONENTS = _ours("component", "Component") | _ours("custom_component", "CustomComponent")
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
    | _MESSAGE
    | _LANGCHAIN
    | _ours("form", "Code LanguageModel Memory NestedDict Object OutputParser Retriever")
)
_LOGGER = _ours("logger", "logger")
_HELPERS = _ours(
    "helpers",
    "clean_string data_to_text data_to_text_list docs_to_data messages_to_text safe_convert",
)

_UNDER_LANGFLOW: dict[str, Homes] = {
    "": _COMPONENTS,
    "base.chains.model": _extra("bases", "LCChainComponent"),
    "base.compressors.model": _extra("retrieval", "LCCompressorComponent"),
    "base.constants": _extra("models", "STREAM_INFO_TEXT"),
    "base.data.storage_utils": _extra("documents", "read_file_bytes read_file_text"),
    "base.data.utils": _ours("form", "IMG_FILE_TYPES TEXT_FILE_TYPES")
    | _extra(
        "documents",
        """extract_text_from_bytes parallel_load_data parse_pdf_to_text parse_text_file_to_data
        parse_text_file_to_record read_docx_file read_text_file retrieve_file_paths""",
    ),
    "base.document_transformers.model": _extra("retrieval", "LCDocumentTransformerComponent"),
    "base.embeddings.model": _extra("models", "LCEmbeddingsModel"),
    "base.io.chat": _ours("component", "ChatComponent"),
    "base.io.text": _ours("component", "TextComponent"),
    "base.langchain_utilities.model": _ours("component", "LCToolComponent"),
    "base.memory.memory": _extra("bases", "BaseMemoryComponent"),
    "base.memory.model": _extra("bases", "LCChatMemoryComponent"),
    "base.models": _extra("models", "LCModelComponent"),
    "base.models.anthropic_constants": _extra(
        "choices", "ANTHROPIC_MODELS DEFAULT_ANTHROPIC_API_URL"
    ),
    "base.models.google_generative_ai_constants": _extra("choices", "GOOGLE_GENERATIVE_AI_MODELS"),
    "base.models.groq_constants": _extra(
        "choices", "GROQ_MODELS TOOL_CALLING_UNSUPPORTED_GROQ_MODELS UNSUPPORTED_GROQ_MODELS"
    ),
    "base.models.model": _extra("models", "LCModelComponent"),
    "base.models.openai_constants": _extra(
        "choices",
        """MODEL_NAMES OPENAI_CHAT_MODEL_NAMES OPENAI_EMBEDDING_MODEL_NAMES OPENAI_MODEL_NAMES
        OPENAI_REASONING_MODEL_NAMES""",
    ),
    "base.models.unified_models": _extra(
        "selected_models",
        """get_embedding_model_options get_embeddings get_language_model_options get_llm
        handle_model_input_update update_model_options_in_build_config""",
    ),
    "base.models.watsonx_constants": _extra("choices", "IBM_WATSONX_URLS"),
    "base.prompts.api_utils": _extra("prompts", "process_prompt_template validate_prompt"),
    "base.prompts.utils": _ours("message", "dict_values_to_string"),
    "base.textsplitters.model": _extra("retrieval", "LCTextSplitterComponent"),
    "base.vectorstores.model": _extra(
        "retrieval", "LCVectorStoreComponent check_cached_vector_store"
    ),
    "base.vectorstores.utils": _extra("retrieval", "chroma_collection_to_data"),
    "custom": _COMPONENTS,
    "custom.custom_component": _COMPONENTS,
    "custom.custom_component.component": _COMPONENTS,
    "custom.custom_component.component_with_cache": _extra("bases", "ComponentWithCache"),
    "custom.custom_component.custom_component": _COMPONENTS,
    "field_typing": _TYPES | _FIELDS,
    "field_typing.constants": _TYPES,
    "field_typing.range_spec": _RANGE,
    "helpers": _HELPERS,
    "helpers.base_model": _extra("serializing", "build_model_from_schema coalesce_bool"),
    "helpers.data": _HELPERS,
    "helpers.record": _ours("helpers", "records_to_text"),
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
    "schema.schema": _DATA,
    "schema.table": _ours("form", "Column EditMode FormatterType TableOptions TableSchema"),
    "schema.token_usage": _extra("usage", "accumulate_usage extract_usage_from_message"),
    "serialization": _extra("serializing", "serialize"),
    "serialization.serialization": _extra("serializing", "serialize"),
    "services.cache.utils": _extra("bases", "CACHE_MISS CacheMiss"),
    "services.deps": _extra("bases", "get_shared_component_cache_service"),
    "template": _FIELDS,
    "template.field": _FIELDS,
    "template.field.base": _FIELDS,
    "template.utils": _extra("prompts", "update_template_values"),
    "utils.async_helpers": _ours("helpers", "run_until_complete"),
    "utils.component_utils": _ours(
        "build_config",
        """add_fields delete_fields get_fields merge_build_configs set_current_fields
        set_field_advanced set_field_display set_multiple_field_advanced set_multiple_field_display
        update_fields update_input_types""",
    ),
    "utils.file_path_security": _extra(
        "guards",
        "component_file_access_scopes enforce_local_file_access is_local_file_access_restricted",
    ),
    "utils.ssrf_protection": _extra("guards", "validate_connector_database_url_for_ssrf"),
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
    **_LANGCHAIN,
    **_TABLES,
    **_LOGGER,
    **_ours("data", "Data JSON"),
    **_MESSAGE,
    **_ours("form", "LanguageModel Memory NestedDict Object Output Retriever"),
    **_ours("modules", "ast contextlib copy importlib sys warnings"),
    **_in("typing", "Callable Optional Text Union"),
    **_in("functools", "lru_cache"),
    **_in("pydantic", "ValidationError"),
}
"""The names that some release of Langflow lets a component use without importing them."""


def is_light(home: str) -> bool:
    """Whether the SDK loads it for all components, and not when one first uses it."""
    return home != DATAFRAME and not home.startswith((_EXTRAS, "langchain", "pydantic"))


def is_ours_to_serve(module: str) -> bool:
    return module in MODULES or module.partition(".")[0] in LANGFLOW_PACKAGES


def home_of(module: str, name: str) -> str | None:
    return MODULES.get(module, {}).get(name)
