"""Read File and Write File. Both use the tenant's file store, and never a path on a server."""

from flowpen.flow import INPUTS, Binding, Const, FirstOf, InputSpec, Node, Ref
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings

_ELSEWHERE = (
    *("aws_access_key_id", "aws_secret_access_key", "bucket_name", "aws_region", "s3_file_key"),
    *("s3_prefix", "aws_format", "service_account_key", "file_id", "folder_id", "gdrive_format"),
)
_OF_DOCLING = (
    *("pipeline", "ocr_engine", "md_image_placeholder", "md_page_break_placeholder", "doc_key"),
    *("markdown", "advanced_mode", "export_format", "image_mode"),
)
_EARLY_INPUTS = {"DataFrame": "df", "Data": "data", "Message": "message"}


def files_in(node: Settings, field: str, name: str, title: str) -> Binding:
    """Makes an input of a file field, so that a caller's files are found with a caller's rights."""
    given = node.constant(field) or []
    paths = [str(path) for path in (given if isinstance(given, list) else [given]) if path]
    if field in node.tweaked:
        spec = InputSpec(name, type="files", title=title, default=given or None)
    else:
        spec = InputSpec(name, type="files", title=title, stored=tuple(paths))
    node.attachments.append(spec)
    return FirstOf((Ref(INPUTS, name), Const([])))


@builtin(
    "FileComponent",
    "File",
    outputs={
        "load_file": "record",
        "load_files": "records",
        "load_dataframe": "rows",
        "load_message": "text",
        "load_files_message": "text",
        "load_files_structured": "rows",
        "load_files_json": "json",
        "load_files_path": "paths",
        "load_files_markdown": "markdown",
        "load_files_dataframe": None,
        "load_files_advanced": None,
    },
    inherits=(
        *("load_files", "load_dataframe", "load_message", "load_files_message"),
        *("load_files_structured", "load_files_json", "load_files_path"),
    ),
    ignores=(
        *("use_multithreading", "concurrency_multithreading", "file_path_str"),
        "delete_server_file_after_processing",  # A flow deletes no stored file.
        *("ignore_unspecified_files", *_ELSEWHERE, *_OF_DOCLING),
    ),
    tool_methods=("load_files_message",),
    listing=Listing(
        "files_and_knowledge",
        "File",
        "Read File",
        {"message": ("load_files_message", "Message")},
        {"path": {"type": "file", "list": True, "value": [], "file_path": []}},
    ),
)
def read_file(node: Settings) -> Node:
    _require_local(node)
    node.fillable = ()  # As in Langflow, a model reads the node's files, and names none.
    return node.node(
        "read_files",
        files=files_in(node, "path", node.id, "file"),
        paths=node.value("file_path") if "file_path" in node.links else None,
        give=sorted(node.ports),
        separator=node.text_or("separator", "\n\n"),
        encoding=node.text("text_encoding"),
        skip_unknown=node.switch("ignore_unsupported_extensions", False),
        skip_unreadable=node.switch("silent_errors", False),
        as_table=not node.lacks("load_files_message"),
    )


@builtin(
    "SaveToFileComponent",
    "SaveToFile",
    outputs={"save_to_file": "text"},
    ignores=(*_ELSEWHERE, *_EARLY_INPUTS.values()),
    listing=Listing(
        "files_and_knowledge",
        "SaveToFile",
        "Write File",
        {"message": ("save_to_file", "Message")},
        fills=("input", "file_name"),
    ),
)
def write_file(node: Settings) -> Node:
    _require_local(node)
    is_early = "input_type" in node.fields
    source = node.choice("input_type", _EARLY_INPUTS, "DataFrame") if is_early else "input"
    chosen = node.value("file_format") if "file_format" in node.fields else None
    usual = node.text("local_format")
    return node.node(
        "write_file",
        value=node.value(source) or node.required(source),
        name=node.text("file_path" if is_early else "file_name"),
        format=FirstOf((chosen, usual)) if chosen and chosen != Const("") else usual,
        append=node.switch("append_mode", False),
    )


def _require_local(node: Settings) -> None:
    match node.constant("storage_location") if "storage_location" in node.fields else None:
        case [{"name": place}, *_] | {"name": place} if place != "Local":
            node.refuse("storage_location", "can only be Local, which is the tenant's file store")
