"""What a node that runs Langflow's code is given: values, files and the tenant's models."""

from collections.abc import Iterator

from flowpen.flow import RUN, Binding, Const, Fields, Items, Node, Ref
from flowpen.formats.langflow.builtins.chat import callers_text
from flowpen.formats.langflow.builtins.files import files_in
from flowpen.formats.langflow.links import MODEL
from flowpen.formats.langflow.settings import Settings
from flowpen.formats.langflow.tool_schema import METADATA

_OF_ONE_QUESTION = ("prompt", "system", "images", "text")
_BESIDE_A_MODEL = ("api_key", "base_url_ibm_watsonx", "ollama_base_url", "project_id")
"""A field that selects a model comes with these. The stored provider has them instead."""


def given_to(node: Settings, role: str | None) -> dict[str, Fields]:
    """The node's `values`, and its `files` and `models` if it has any."""
    models = dict(_models(node))
    selects = any(node.fields[name].type == "model" for name in models)
    files = {
        name: files_in(node, name, f"{node.id}.{name}", name)
        for name, field in node.fields.items()
        if field.type == "file" and field.show and name not in node.links
    }
    values = values_of(node, {*models, *files, *(_BESIDE_A_MODEL if selects else ())})
    if role in ("chat input", "text input"):
        values["input_value"] = callers_text(node)
    others = {
        "files": files | {f"{name}.files": each for name, each in node.sent_with.items()},
        "models": models,
    }
    return {"values": Fields(values)} | {
        name: Fields(each) for name, each in others.items() if each
    }


def values_of(node: Settings, skipped: set[str]) -> dict[str, Binding]:
    names = [name for name in node.fields if name != METADATA and name not in skipped]
    return {name: binding for name in names if (binding := _value(node, name))}


def _value(node: Settings, name: str) -> Binding | None:
    if name == "session_id" and name not in node.links and node.fields[name].show:
        return Ref(RUN, "session_id")
    field, binding = node.fields[name], node.value(name)
    has_one_key = isinstance(field.value, dict) and len(field.value) == 1 and not field.is_list
    if binding and has_one_key and name in node.links:
        # An edge into a mapping of one key gives that key its value.
        return Fields(dict.fromkeys(field.value, binding))
    return binding


def _models(node: Settings) -> Iterator[tuple[str, Binding]]:
    """The fields that take the tenant's models, from native nodes or by name."""
    for name, field in node.fields.items():
        links = node.links.get(name, [])
        takes_several = field.is_list and field.type != "model"
        binding: Binding
        if links and takes_several and all(link.port == MODEL for link in links):
            binding = Items(tuple(map(_connected, node.sources(name))))
        elif links and not takes_several and links[-1].port == MODEL:
            binding = _connected(node.sources(name)[-1])
        elif not links and field.type == "model" and (field.value or field.required):
            binding = _model(_selected(node, name), embeds=field.model_type == "embedding")
        else:
            continue
        node.budget.spend(binding, node.id)
        yield name, binding


def _connected(source: Node) -> Fields:
    given = {key: Const(each) for key, each in source.params.items()} | source.inputs
    settings = {key: each for key, each in given.items() if key not in _OF_ONE_QUESTION}
    return _model(settings, embeds=source.component != "model")


def _model(settings: dict[str, Binding], embeds: bool) -> Fields:
    return Fields(settings | ({"embeds": Const(True)} if embeds else {}))


def _selected(node: Settings, name: str) -> dict[str, Binding]:
    match node.constant(name):
        case [dict(choice), *_] | dict(choice):
            model, provider = choice.get("name"), choice.get("provider")
        case other:
            model, provider = other, ""
    return {"model": Const(str(model or "")), "provider": Const(str(provider or ""))}
