"""Reads a database's URL, as SQLAlchemy writes it."""

from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from flowpen.errors import RunError

_DIALECTS = {
    "postgres": "postgresql",
    "postgresql": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}
_TLS_MODES = {"disable": False, "allow": False, "prefer": False}


def login_in(url: str) -> dict[str, Any]:
    """The fields of the `sql` component. No error repeats the URL, which holds a password."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or 0
    except ValueError:
        raise _bad("cannot be read; percent-encode any of /?#[] in its password") from None
    if not (dialect := _DIALECTS.get(parts.scheme.partition("+")[0])):
        raise _bad("must start with postgresql://, mysql:// or mariadb://")
    options = dict(parse_qsl(parts.query))
    mode = options.pop("sslmode", "prefer")
    if unknown := options.keys() - {"charset", "application_name", "connect_timeout"}:
        raise _bad(f"has the option '{min(unknown)[:40]}', which is not supported")
    return {
        "dialect": dialect,
        "host": parts.hostname or "",
        "port": port,
        "database": unquote(parts.path.removeprefix("/")),
        "user": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "verify_tls": _TLS_MODES.get(mode, True),
    }


def _bad(why: str) -> RunError:
    return RunError(f"the database's URL {why}", code="invalid_value")
