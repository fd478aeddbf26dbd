"""Which of a tenant's model providers serves a node's model."""

from collections.abc import Sequence

from msgspec import Struct

from flowpen.errors import BadInput
from flowpen.llm import ModelChoice
from flowpen_core.urls import web_address

OPENAI_URL = "https://api.openai.com/v1"

# For a node that names no model, served by a provider that names none either.
_LAST_RESORT_MODEL = "gpt-4o-mini"


class Provider(Struct, frozen=True):
    name: str
    base_url: str
    api_key: str
    default_model: str = ""
    fallback: bool = False

    def __repr__(self) -> str:
        return f"Provider({self.name!r})"


def choose(providers: Sequence[Provider], choice: ModelChoice) -> tuple[Provider, str] | None:
    """The provider, and the model to ask it for. A node only selects: it never redirects a key."""
    if own := _own_provider(providers, choice):
        return own, choice.name or own.default_model or _LAST_RESORT_MODEL
    if fallback := next((provider for provider in providers if provider.fallback), None):
        return fallback, fallback.default_model or choice.name or _LAST_RESORT_MODEL
    return None


def describe(choice: ModelChoice) -> str:
    model = f"the model '{choice.name}'" if choice.name else "a model"
    if choice.base_url:
        return f"{model} at {choice.base_url}"
    return f"{model} from {choice.provider}" if choice.provider else model


def checked_base_url(url: str) -> str:
    parts = web_address(url := url.strip().rstrip("/"), "the base URL", OPENAI_URL)
    if parts.query:
        raise BadInput("the base URL cannot hold a query")
    return url


def _own_provider(providers: Sequence[Provider], choice: ModelChoice) -> Provider | None:
    if choice.base_url:
        found = _at(providers, choice.base_url)
    elif name := choice.provider.casefold():
        found = [provider for provider in providers if provider.name.casefold() == name]
        found = found or (_at(providers, OPENAI_URL) if name == "openai" else [])
    elif not choice.name and len(providers) == 1:
        found = list(providers)
    else:
        found = []
    # A provider whose default is this very model is the closest match of all.
    candidates = found if found or choice.base_url else providers
    exact = [each for each in candidates if choice.name and each.default_model == choice.name]
    return next(iter(exact or found), None)


def _at(providers: Sequence[Provider], url: str) -> list[Provider]:
    wanted = url.strip().rstrip("/").lower()
    return [provider for provider in providers if provider.base_url.lower() == wanted]
