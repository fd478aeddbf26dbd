"""Takes out the secrets that were typed into a file's password fields."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from flowpen.formats.documents import parse

NameFor = Callable[[str, str], str]
"""Gives a variable's name, from a field's name and its secret."""

# Langflow fills password fields with the name of the variable that it suggests.
_PLACEHOLDER = re.compile(r"[A-Z]+(_[A-Z]+)+")


def without_secrets(content: bytes, name_for: NameFor) -> tuple[bytes, dict[str, str]]:
    """The file with a variable in the place of each secret, and the variables' values.

    A file with no secret in it is returned byte for byte.
    """
    document = parse(content)
    secrets = {}
    for name, field in _password_fields(document):
        value = field.get("value")
        if not isinstance(value, str) or field.get("load_from_db"):
            continue
        if value.strip() and not _PLACEHOLDER.fullmatch(value):
            # Langflow reads a backslash and an n in a typed value as a line break.
            secret = value.replace("\\n", "\n")
            field.update(value=name_for(name, secret), load_from_db=True)
            secrets[field["value"]] = secret
    return (json.dumps(document).encode() if secrets else content), secrets


def _password_fields(document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    match document:
        case {"data": {"nodes": list(nodes)}} | {"nodes": list(nodes)}:
            for node in nodes:
                yield from _in_node(node)


def _in_node(node: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    match node:
        case {"data": {"node": {"template": dict(template)} as described}}:
            for name, field in template.items():
                if isinstance(field, dict) and field.get("password") and name != "code":
                    yield str(name), field
            yield from _password_fields(described.get("flow"))
