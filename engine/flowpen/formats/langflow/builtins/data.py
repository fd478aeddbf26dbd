"""Components that reshape text and records."""

from flowpen.flow import Const, Node
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings
from flowpen.rendering import Style

_KEEP_SEPARATOR = {"False": "no", "True": "start", "Start": "start", "End": "end"}
_MISTYPED_SEPARATORS = {"/n": "\n", "/t": "\t"}
_CONTENT_COLUMNS = ["text", "content", "output", "summary", "result", "answer", "response"]
_SYSTEM_COLUMNS = [
    "timestamp", "sender", "sender_name", "session_id", "context_id", "flow_id", "files", "error",
    "edit", "_*",
]  # fmt: skip


@builtin(
    "ParserComponent",
    "parser",
    outputs={"parse_combined_text": "text"},
    listing=Listing(
        "processing",
        "ParserComponent",
        "Parser",
        {"parsed_text": ("parse_combined_text", "Message")},
    ),
    ignores=("pattern", "sep", "clean_data"),  # Each mode leaves the other's fields alone.
)
def parser(node: Settings) -> Node:
    records = node.required("input_data")
    if node.choice("mode", {"Parser": False, "Stringify": True}, "Parser"):
        is_early = node.says("def _safe_convert")
        cleans = not node.says("self.input_data or False") and node.constant("clean_data")
        style = Style(
            records="ascii json" if is_early else "json block",
            lists="lines",
            tables="tidy markdown" if cleans else "markdown",
        )
        return node.node("text", text=node.text("input_data", style=style))
    return node.node(
        "format_records",
        records=records,
        template=node.text("pattern", "Text: {text}"),
        separator=node.text("sep", "\n"),
        strict="always" if node.lacks("format_map") else "tables",
    )


@builtin(
    "ParseDataComponent",
    "ParseData",
    outputs={"parse_data": "text", "parse_data_as_list": "records"},
    listing=Listing(
        "processing",
        "ParseData",
        "Data to Message",
        {"text": ("parse_data", "Message"), "data_list": ("parse_data_as_list", "JSON")},
        {"data": {"type": "other", "list": True}},
    ),
)
def parse_data(node: Settings) -> Node:
    return node.node(
        "format_records",
        records=node.value("data") or "",
        template=node.text("template", "{text}"),
        separator=node.text("sep", "\n"),
        strict="never",
        envelopes=True,
    )


@builtin(
    "SplitTextComponent",
    "SplitText",
    outputs={"split_text": "chunks", "as_dataframe": "table"},
    listing=Listing(
        "processing", "SplitText", "Split Text", {"dataframe": ("split_text", "Table")}
    ),
)
def split_text(node: Settings) -> Node:
    separator = node.text("separator", "\n")
    if isinstance(separator, Const) and not node.lacks("_fix_separator"):
        separator = Const(_MISTYPED_SEPARATORS.get(separator.value, separator.value))
    orders_columns = not node.lacks("smart_column_order")
    return node.node(
        "split_text",
        source=node.required("data_inputs"),
        size=node.number("chunk_size", 1000),
        overlap=node.number("chunk_overlap", 200),
        separator=separator,
        keep_separator=node.choice("keep_separator", _KEEP_SEPARATOR, "False"),
        text_field=node.text("text_key", "text"),
        keep_fields=not node.constant("clean_output", False),
        as_table=not node.lacks("def split_text(self) -> DataFrame"),
        first_columns=_CONTENT_COLUMNS if orders_columns else [],
        last_columns=_SYSTEM_COLUMNS if orders_columns else [],
    )


@builtin(
    "TypeConverterComponent",
    "TypeConverter",
    outputs={
        "convert_to_message": "text",
        "convert_to_data": "record",
        "convert_to_dataframe": "table",
    },
    ignores=("output_type",),  # It chooses the saved outputs.
    listing=Listing(
        "processing",
        "TypeConverterComponent",
        "Type Convert",
        {
            "message_output": ("convert_to_message", "Message"),
            "data_output": ("convert_to_data", "JSON"),
            "dataframe_output": ("convert_to_dataframe", "Table"),
        },
    ),
)
def type_convert(node: Settings) -> Node:
    return node.node(
        "convert",
        value=node.required("input_data"),
        to=sorted(node.ports),
        parse=bool(node.constant("auto_parse", False)),
    )
