"""What components with a `ModelInput` call. That input already holds the model itself."""

from typing import Any


def get_llm(
    model: Any, user_id: Any = None, api_key: Any = None, temperature: Any = None, **options: Any
) -> Any:
    """Keys and addresses are the stored provider's."""
    _require(model)
    if not hasattr(model, "with_settings"):
        return model
    return model.with_settings(temperature=temperature, max_tokens=options.get("max_tokens"))


def get_embeddings(model: Any, user_id: Any = None, api_key: Any = None, **options: Any) -> Any:
    _require(model)
    if not hasattr(model, "with_settings"):
        return model
    return model.with_settings(dimensions=options.get("dimensions"))


def _require(model: Any) -> None:
    if not model or isinstance(model, list | dict | str):
        raise ValueError("select a model in the node's model field, or connect one to it")


def get_language_model_options(*arguments: Any, **options: Any) -> list[Any]:
    """A sandbox does not know the tenant's providers. A model is selected by its name."""
    return []


get_embedding_model_options = get_language_model_options


def update_model_options_in_build_config(
    component: Any, build_config: Any, *arguments: Any, **options: Any
) -> Any:
    return build_config


handle_model_input_update = update_model_options_in_build_config
