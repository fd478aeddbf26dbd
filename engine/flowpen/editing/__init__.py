"""Draws and changes a flow file in its own format. It only parses: no tenant code runs here."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flowpen import formats
from flowpen.editing.dify import DifyEditor
from flowpen.editing.editor import Editor
from flowpen.editing.langflow import LangflowEditor
from flowpen.editing.native import NativeEditor
from flowpen.editing.operations import Operation
from flowpen.editing.ragflow import RagflowEditor
from flowpen.editing.view import Remark
from flowpen.errors import BadFlow
from flowpen.formats.documents import check_nesting, is_json, text_of
from flowpen.formats.langflow.forms import Form
from flowpen.formats.library import Library
from flowpen.formats.yaml_text import has_comments, write_yaml

EDITORS: dict[str, type[Editor]] = {
    each.format: each for each in (NativeEditor, LangflowEditor, DifyEditor, RagflowEditor)
}

_COMMENTS_LOST = "the file's comments are not kept; the version before this one still has them"


class Edited(NamedTuple):
    content: bytes
    added: list[str]
    remarks: list[Remark]
    """What its author should know of the change."""


def file_of_spec(spec: str | dict[str, Any], library: Library) -> bytes:
    """A spec is a flow in our own format, which may leave out what every flow has."""
    given = formats.parse(spec.encode()) if isinstance(spec, str) and spec.strip() else spec or {}
    if not isinstance(given, dict):
        raise BadFlow("a spec is a mapping, with the key `nodes`")
    check_nesting(document := {"flowpen": 1, "name": "", "nodes": {}, **given})
    formats.from_document(document, library)
    return write_yaml(document).encode()


def edited(
    content: bytes,
    format: str,
    operations: Sequence[Operation],
    forms: Mapping[str, Form],
    described: Mapping[str, Form],
) -> Edited:
    """`content` is a file that loads."""
    document: Any = formats.parse(content)
    if not (was_json := is_json(content)):
        # What a YAML alias repeats is one object, and an edit must change only one place.
        document = json.loads(json.dumps(document))
    editor = EDITORS[format](document, forms)
    editor.described = described
    editor.apply(operations)
    check_nesting(document)
    if was_json:
        indent = 2 if format == NativeEditor.format else None
        written = json.dumps(document, ensure_ascii=False, indent=indent)
    else:
        written = write_yaml(document)
        if has_comments(text_of(content)):
            editor.remarks.append(Remark("comments_lost", _COMMENTS_LOST))
    return Edited(written.encode(), editor.added, editor.remarks)
