"""What a run is given of a stored tool provider, and what it may ask the broker about one."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_STORED_VALUE = 8 * 2**20
MAX_STORED_BYTES = 100 * 2**20


class Grant(Struct, omit_defaults=True):
    """A provider with one of its credentials. Requests name it by its key in `Job.grants`."""

    kind: str
    settings: dict[str, Any] = {}
    address: str = ""
    """The broker adds the credential to requests for this address, and for paths beneath it."""
    values: dict[str, Any] = {}
    """A credential of the type `values`. No other type enters the sandbox."""
    has_rate_limits: bool = False
    environment: str = ""
    """The digest of what `Provider.install` made."""
    names: tuple[str, ...] = ()
    """All that a plugin may call it."""


def grant_key(provider: str, credential: str = "") -> str:
    return f"{provider}\n{credential}" if credential else provider


class Fetch(Struct, tag="fetch", omit_defaults=True):
    """One HTTP request, with no redirect followed. Its parts are a `Head`, and then bytes."""

    method: Annotated[str, Meta(pattern=r"\A(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\Z")]
    url: Annotated[str, Meta(max_length=65_536)]
    headers: Annotated[list[tuple[str, str]], Meta(max_length=200)] = []
    body: bytes = b""
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 60
    """For each wait."""
    grant: str = ""
    at_end: bool = False
    """The broker keeps it, sends it however the run ends, and drops the answer."""


class Head(Struct):
    status: int
    headers: list[tuple[str, str]]


class ReadContent(Struct, tag="content"):
    """Its result is the bytes that are stored with the provider."""

    grant: str


class Authorize(Struct, tag="authorize"):
    """Takes an OAuth credential's next step: finding where to sign in, or getting a token."""

    grant: str


class UseStorage(Struct, tag="storage"):
    """Reads or changes what a plugin keeps between runs. The result of `get` is bytes, or None."""

    grant: str
    action: Literal["get", "set", "delete"]
    key: Annotated[str, Meta(max_length=500)]
    value: Annotated[bytes, Meta(max_length=MAX_STORED_VALUE)] = b""


class TakeTurn(Struct, tag="turn"):
    """Counts a call against the tool's rate limit, and fails if that is reached."""

    grant: str
    tool: Annotated[str, Meta(max_length=255)]
