"""Draws and changes a flow file in its own format. It only parses: no tenant code runs here."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from flowpen import formats
from flowpen.editing.dify import DifyEditor
from flowpen.editing.editor import Editor
from flowpen.editing.langflow import LangflowEditor
from flowpen.editing.native import NativeEditor
from flowpen.editing.operations import Operation
from flowpen.editing.ragflow import RagflowEditor
from flowpen.editing.view import Remark
from flowpen.formats.documents import check_nesting, is_json, text_of
from flowpen.formats.langflow.forms import Form
from flowpen.formats.yaml_text import has_comments, write_yaml

EDITORS: dict[str, type[Editor]] = {
    each.format: each for each in (NativeEditor, LangflowEditor, DifyEditor, RagflowEditor)
}

EMPTY_FLOW = b"flowpen: 1\nnodes: {}\n"

_COMMENTS_LOST = "the file's comments are not kept; the version before this one still has them"


def edited(
    content: bytes, format: str, operations: Sequence[Operation], forms: Mapping[str, Form]
) -> tuple[bytes, list[Remark]]:
    """The stored file after the operations, and what its author should know of them."""
    document: Any = formats.parse(content)
    if not (was_json := is_json(content)):
        # What a YAML alias repeats is one object, and an edit must change only one place.
        document = json.loads(json.dumps(document))
    editor = EDITORS[format](document, forms)
    editor.apply(operations)
    check_nesting(document)
    if was_json:
        indent = 2 if format == NativeEditor.format else None
        return json.dumps(document, ensure_ascii=False, indent=indent).encode(), editor.remarks
    lost = [Remark("comments_lost", _COMMENTS_LOST)] if has_comments(text_of(content)) else []
    return write_yaml(document).encode(), editor.remarks + lost
