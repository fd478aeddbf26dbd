"""What a plugin's YAML files declare, as far as running it depends on them."""

from typing import Any

from msgspec import Struct, field

from flowpen.tools.grants import MAX_STORED_BYTES

Texts = dict[str, Any] | str | None
"""By language."""


def in_english(texts: Texts) -> str:
    if isinstance(texts, dict):
        return str(texts.get("en_US") or next(filter(None, texts.values()), ""))
    return texts or ""


class Option(Struct):
    value: Any


class Parameter(Struct):
    """Of a tool, or of the provider's credential."""

    type: str
    name: str = ""
    form: str = "form"
    required: bool | None = False
    default: Any = None
    multiple: bool | None = False
    options: list[Option] | None = None
    min: int | float | None = None
    max: int | float | None = None
    input_schema: dict[str, Any] | None = None
    llm_description: str | None = None
    label: Texts = None
    human_description: Texts = None
    show_on: list[Any] | None = None


class Identity(Struct):
    name: str


class Description(Struct):
    llm: str | None = None
    human: Texts = None


class ToolFile(Struct):
    identity: Identity
    description: Description = field(default_factory=Description)
    parameters: list[Parameter] | None = None


class ProviderFile(Struct):
    identity: Identity
    tools: list[str] = []
    credentials_for_provider: dict[str, Parameter] | None = None
    oauth_schema: Any = None


class Runner(Struct):
    language: str
    version: str | float
    entrypoint: str


class Meta(Struct):
    runner: Runner


class Resource(Struct):
    permission: dict[str, dict[str, Any] | None] | None = None


class Manifest(Struct):
    author: str
    name: str
    meta: Meta
    plugins: dict[str, list[str] | None]
    resource: Resource = field(default_factory=Resource)


class Declaration(Struct):
    manifest: Manifest
    provider: ProviderFile
    tools: list[ToolFile]

    @property
    def full_name(self) -> str:
        return f"{self.manifest.author}/{self.manifest.name}/{self.provider.identity.name}"

    @property
    def credential(self) -> dict[str, Parameter]:
        return self.provider.credentials_for_provider or {}

    @property
    def storage_bytes(self) -> int:
        size = self._permission("storage").get("size", 2**20) if self.permits("storage") else 0
        return max(0, min(size, MAX_STORED_BYTES)) if isinstance(size, int) else 0

    def permits(self, group: str, kind: str = "enabled") -> bool:
        permission = self._permission(group)
        return permission.get("enabled") is True and permission.get(kind) is True

    def _permission(self, group: str) -> dict[str, Any]:
        return (self.manifest.resource.permission or {}).get(group) or {}
