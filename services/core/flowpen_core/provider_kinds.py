"""The kinds of model provider: which API each speaks, where, and what flows call it."""

import re
from typing import Literal

from msgspec import Struct

KindName = Literal[
    "openai", "azure", "deepseek", "groq", "mistral", "ollama", "openrouter", "anthropic", "gemini"
]
ApiName = Literal["openai", "anthropic", "gemini"]

OPENAI_URL = "https://api.openai.com/v1"


class Kind(Struct, frozen=True):
    base_url: str
    """Empty if each account has its own."""
    api: ApiName = "openai"
    version_path: str = ""
    """Added to a base URL that does not end in a version."""
    key_header: str = "Authorization"
    other_names: tuple[str, ...] = ()


KINDS: dict[KindName, Kind] = {
    "openai": Kind(OPENAI_URL),
    "azure": Kind("", "openai", "/openai/v1", "api-key", ("azureopenai",)),
    "deepseek": Kind("https://api.deepseek.com/v1"),
    "groq": Kind("https://api.groq.com/openai/v1"),
    "mistral": Kind("https://api.mistral.ai/v1", other_names=("mistralai",)),
    "ollama": Kind("http://localhost:11434/v1", "openai", "/v1"),
    "openrouter": Kind("https://openrouter.ai/api/v1"),
    "anthropic": Kind("https://api.anthropic.com/v1", "anthropic", "/v1", "x-api-key", ("claude",)),
    "gemini": Kind(
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini",
        "/v1beta",
        "x-goog-api-key",
        ("google", "googlegenai", "googlegenerativeai", "googlegemini"),
    ),
}

_BY_NAME = {other: name for name, kind in KINDS.items() for other in (name, *kind.other_names)}
_VERSION = re.compile(r"(?:/openai)?/v\d\w*$")


def bare_name(provider: str) -> str:
    """`langgenius/azure_openai/azure_openai` and `Azure-OpenAI` are both `azureopenai`."""
    return re.sub(r"[\W_]", "", provider.rpartition("/")[2].casefold())


def kind_called(provider: str) -> KindName | None:
    return _BY_NAME.get(bare_name(provider))


def without_version(url: str) -> str:
    return _VERSION.sub("", url)


def api_url(kind: Kind, base_url: str) -> str:
    if _VERSION.search(base_url) or not kind.version_path:
        return base_url
    return base_url.removesuffix("/openai") + kind.version_path
