"""Lowers a node that runs on the real lfx."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec.structs import replace

from flowpen.flow import LFX, LFX_CODE, Binding, Const, Node
from flowpen.formats.langflow.custom_node import tool_edits
from flowpen.formats.langflow.given import given_to
from flowpen.formats.langflow.known_code import KnownCode
from flowpen.formats.langflow.resolved import Resolved
from flowpen.formats.langflow.settings import Settings
from flowpen.tools.spec import ToolMode

_UNKNOWN = object()


def lower_on_lfx(node: Settings, resolved: Resolved) -> Node:
    saved, given = resolved.saved, given_to(node, resolved.role)
    edits = tool_edits(node) if resolved.tool_method else {}
    methods = {name: each.method for name, each in saved.outputs.items() if name in node.ports}
    lowered = node.node(
        LFX_CODE if resolved.code else LFX,
        entry=resolved.class_name,
        title=saved.title,
        methods={} if resolved.tool_method else methods,
        changed=list(_changed(node, given["values"].fields)),
        only=list(edits),
        **given,
    )
    mode = ToolMode(edits=edits) if resolved.tool_method else None
    return replace(lowered, code=resolved.code, tool_mode=mode)


def _changed(node: Settings, values: dict[str, Binding]) -> Iterator[str]:
    """The fields of a built-in that its author set. A later release may have dropped the rest."""
    defaults = _defaults_in(node.code) if node.code else {}
    for name, binding in values.items():
        value = binding.value if isinstance(binding, Const) else None
        if name in node.links or (value and defaults.get(name, _UNKNOWN) not in (_UNKNOWN, value)):
            yield name


@cache
def _defaults_in(code: KnownCode) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):
        calls = [each for each in ast.walk(ast.parse(code.source)) if isinstance(each, ast.Call)]
    found = {}
    for call in calls:
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if isinstance(name := given.get("name"), ast.Constant):
            found[str(name.value)] = _UNKNOWN
            with suppress(ValueError, TypeError):
                found[str(name.value)] = ast.literal_eval(given.get("value", ast.Constant(None)))
    return found
