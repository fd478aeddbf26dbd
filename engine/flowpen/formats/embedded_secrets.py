"""Takes out the secrets that were typed into a file."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from flowpen.formats.documents import parse
from flowpen.formats.langflow import mcp_config
from flowpen.formats.ragflow import is_canvas

NameFor = Callable[[str, str], str]
"""Gives a variable's name, from a field's name and its secret."""

# Langflow fills such a field with the name of the variable that it suggests.
_PLACEHOLDER = re.compile(r"[A-Z_]+_API_KEY")


class Cleaned(NamedTuple):
    content: bytes
    secrets: dict[str, str]
    """By the variable that now stands in its place."""
    dropped: list[str]
    """The names of the fields that were emptied."""


def without_secrets(content: bytes, name_for: NameFor, unread: Collection[str] = ()) -> Cleaned:
    """Puts a variable in the place of each secret, or nothing if that variable would be unread.

    A file with no secret in it is returned byte for byte.
    """
    document = parse(content)
    secrets, dropped = {}, set()

    def swap(name: str, secret: str) -> str | None:
        if (variable := name_for(name, secret)) in unread:
            dropped.add(name)
            return None
        secrets[variable] = secret
        return variable

    write: Callable[[Any], str] = json.dumps
    if isinstance(document, dict) and "app" in document:
        from flowpen.formats.dify.secrets import reference_to, secret_fields
        from flowpen.formats.yaml_text import write_yaml

        write = write_yaml
        for found in secret_fields(document):
            variable = swap(found.name, found.secret)
            found.replace(reference_to(variable) if variable else "")
    elif is_canvas(document):
        from flowpen.formats.ragflow.secrets import swap_secrets

        swap_secrets(document, swap)
    templates = list(_templates(document))
    for template in templates:
        mcp_config.swap_secrets(template, swap)
    for name, field in _password_fields(templates):
        value = field.get("value")
        if not isinstance(value, str) or field.get("load_from_db"):
            continue
        if value.strip() and not _PLACEHOLDER.fullmatch(value):
            # Langflow reads a backslash and an n in a typed value as a line break.
            if variable := swap(name, value.replace("\\n", "\n")):
                field.update(value=variable, load_from_db=True)
            else:
                field["value"] = ""
    changed = secrets or dropped
    return Cleaned(write(document).encode() if changed else content, secrets, sorted(dropped))


def _password_fields(templates: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for template in templates:
        for name, field in template.items():
            if isinstance(field, dict) and field.get("password") and name != "code":
                yield str(name), field


def _templates(document: Any) -> Iterator[dict[str, Any]]:
    """The fields of each of Langflow's nodes, also within groups."""
    match document:
        case {"data": {"nodes": list(nodes)}} | {"nodes": list(nodes)}:
            for node in nodes:
                match node:
                    case {"data": {"node": {"template": dict(template)} as described}}:
                        yield template
                        yield from _templates(described.get("flow"))
