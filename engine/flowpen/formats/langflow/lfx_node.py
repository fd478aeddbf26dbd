"""Lowers a node that runs on the real lfx."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec.structs import replace

from flowpen.flow import LFX, LFX_CODE, Binding, Const, Fields, Node
from flowpen.formats.langflow.builtins.files import files_in
from flowpen.formats.langflow.custom_node import tool_edits, value_of
from flowpen.formats.langflow.known_code import KnownCode
from flowpen.formats.langflow.links import MODEL
from flowpen.formats.langflow.resolution import Resolved
from flowpen.formats.langflow.settings import Settings
from flowpen.formats.langflow.tool_schema import METADATA
from flowpen.tools.spec import ToolMode

_OF_ONE_QUESTION = ("prompt", "system", "images")
_BESIDE_A_MODEL = ("api_key", "base_url_ibm_watsonx", "ollama_base_url", "project_id")
"""A field that selects a model comes with these. The stored provider has them instead."""
_UNKNOWN = object()


def lower_on_lfx(node: Settings, resolved: Resolved) -> Node:
    saved, models = resolved.saved, dict(_models(node))
    selects = any(node.fields[name].type == "model" for name in models)
    files = {
        name: files_in(node, name, f"{node.id}.{name}", name)
        for name, field in node.fields.items()
        if field.type == "file" and field.show and name not in node.links
    }
    skipped = {METADATA, *models, *files, *(_BESIDE_A_MODEL if selects else ())}
    names = [name for name in node.fields if name not in skipped]
    values = {name: binding for name in names if (binding := value_of(node, name))}
    edits = tool_edits(node) if resolved.tool_method else {}
    methods = {name: each.method for name, each in saved.outputs.items() if name in node.ports}
    lowered = node.node(
        LFX_CODE if resolved.code else LFX,
        entry=resolved.class_name,
        title=saved.title,
        methods={} if resolved.tool_method else methods,
        values=Fields(values),
        files=Fields(files),
        models=Fields(models),
        changed=list(_changed(node, values)),
        only=list(edits),
    )
    mode = ToolMode(edits=edits) if resolved.tool_method else None
    return replace(lowered, code=resolved.code, tool_mode=mode)


def _models(node: Settings) -> Iterator[tuple[str, Binding]]:
    """The fields that take one of the tenant's models, from a native node or by its name."""
    for name, field in node.fields.items():
        if (links := node.links.get(name)) and links[-1].port == MODEL:
            source = node.sources(name)[-1]
            given = {key: Const(each) for key, each in source.params.items()} | source.inputs
            settings = {key: each for key, each in given.items() if key not in _OF_ONE_QUESTION}
            embeds = source.component != "model"
        elif not links and field.type == "model" and (field.value or field.required):
            settings = _selected(node, name)
            embeds = field.model_type == "embedding"
        else:
            continue
        binding = Fields(settings | ({"embeds": Const(True)} if embeds else {}))
        node.budget.spend(binding, node.id)
        yield name, binding


def _selected(node: Settings, name: str) -> dict[str, Binding]:
    match node.constant(name):
        case [dict(choice), *_] | dict(choice):
            model, provider = choice.get("name"), choice.get("provider")
        case other:
            model, provider = other, ""
    return {"model": Const(str(model or "")), "provider": Const(str(provider or ""))}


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
