"""Language models. A node's key is never read: keys stay with the tenant's stored providers."""

import re
from typing import Any

from flowpen.flow import Binding, Const, Node
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings

_OUTPUTS = {"text_response": "text", "build_model": None}
_LISTED = {"text_output": ("text_response", "Message")}
_IGNORED = ("api_key", "openai_api_key", "stream")
# OpenAI refuses a temperature for these.
_REASONING_MODEL = re.compile(r"o\d|gpt-5")


@builtin(
    "LanguageModelComponent",
    "LanguageModel",
    outputs=_OUTPUTS,
    inherits=_OUTPUTS,
    # Saved whatever the provider. Its address is stored with it.
    ignores=(*_IGNORED, "base_url_ibm_watsonx", "project_id", "ollama_base_url"),
    listing=Listing(
        "models_and_agents",
        "LanguageModelComponent",
        "Language Model",
        _LISTED,
        {"model": {"type": "model"}},
    ),
)
def language_model(node: Settings) -> Node:
    selected = _selection(node)
    model = node.text_or("model_name", selected.get("name") or "")
    provider = node.text_or("provider", selected.get("provider") or "")
    match selected:
        case {"metadata": {"reasoning": True}} if model == Const(selected.get("name")):
            reasons = True
        case _:
            reasons = _reasons(model)
    return _model(node, reasons, model=model, provider=provider, base_url=_ollama(node, provider))


@builtin(
    "OpenAIModelComponent",
    "OpenAIModel",
    outputs=_OUTPUTS,
    inherits=_OUTPUTS,
    ignores=_IGNORED,
    listing=Listing("openai", "OpenAIModel", "OpenAI", _LISTED),
)
def openai_model(node: Settings) -> Node:
    model = node.text("model_name")
    reasons = _reasons(model)
    seed = node.number("seed", 1)
    options = _mapping(node, "model_kwargs")
    options.pop("api_key", None)
    # The schema of early releases only switched JSON mode on, and was not sent.
    has_schema = "output_schema" in node.fields and bool(_mapping(node, "output_schema"))
    return _model(
        node,
        reasons,
        model=model,
        provider="OpenAI",
        base_url=node.text("openai_api_base"),
        seed=None if reasons else seed,
        json_mode=bool(node.constant("json_mode", False)) or has_schema,
        options=options,
        retries=node.number("max_retries", 2),
        timeout_s=node.number("timeout", 0),
    )


def _model(node: Settings, reasons: bool, **values: Any) -> Node:
    temperature = node.number("temperature", 0.1)
    return node.node(
        "model",
        prompt=node.text("input_value"),
        system=node.text("system_message"),
        temperature=None if reasons else temperature,
        max_tokens=node.number("max_tokens"),
        **values,
    )


def _selection(node: Settings) -> dict[str, Any]:
    match node.constant("model"):
        case [dict(selected), *_] | dict(selected):
            return selected
        case str(name):
            return {"name": name}
        case other if other:
            node.refuse("model", "does not name a model", code="invalid_field")
    return {}


def _reasons(model: Binding) -> bool:
    return isinstance(model, Const) and bool(_REASONING_MODEL.match(str(model.value)))


def _ollama(node: Settings, provider: Binding) -> str:
    """The address at which Ollama speaks OpenAI's protocol."""
    if provider == Const("Ollama"):
        match node.value("ollama_base_url"):
            case Const(str(address)) if address:
                return f"{address.rstrip('/').removesuffix('/v1')}/v1"
    return ""


def _mapping(node: Settings, name: str) -> dict[str, Any]:
    value = node.constant(name, {}) or {}
    if not isinstance(value, dict):
        node.refuse(name, "must be a mapping", code="invalid_field")
        return {}
    # The editor saves an empty row.
    return {key: item for key, item in value.items() if key}
