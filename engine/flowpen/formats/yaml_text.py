"""YAML that holds only JSON's values, and that cannot grow without bound."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

import yaml
from yaml.constructor import ConstructorError

from flowpen.errors import BadFlow, TooLarge
from flowpen.formats.documents import too_deep
from flowpen.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_YAML_VALUES

_JSON_TAGS = ("null", "bool", "float", "str", "seq", "map")
_HINTS = {
    r"\s*\t": "the line is indented with a tab, and YAML needs spaces",
    r".*[:,\[-] *\{\{": 'put quotes round a value that starts with a reference: "{{ a.b }}"',
}


class _Loader(yaml.CSafeLoader):
    """Reads `no`, `12:30`, `007` and `2024-01-01` as the text that their writers meant."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    yaml_constructors: ClassVar[dict[Any, Any]] = {
        tag: construct
        for tag, construct in yaml.CSafeLoader.yaml_constructors.items()
        if tag is None or tag.rpartition(":")[2] in _JSON_TAGS
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys are text, as they were written: JSON has no others."""
        self.flatten_mapping(node)
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ConstructorError(None, None, "a key must be text", key.start_mark)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


# PyYAML's own also reads bases whose numbers can be too long to write again.
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


for _tag, _pattern, _starts in [
    ("null", r"~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"-?(0|[1-9][0-9]*)", "-0123456789"),
    ("float", r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?", "-.0123456789"),
    ("merge", r"<<", "<"),
]:
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), list(_starts)
    )

# An alias of a long text costs as much as this many small values.
_CHARACTERS_PER_VALUE = 2 * MAX_FILE_BYTES // MAX_YAML_VALUES


@dataclass
class _Open:
    """A mapping or sequence whose end has not been read yet."""

    anchor: str | None
    values_before: int
    keys: set[str] | None
    children: int = field(default=0)


def parse_yaml(text: str, *, last_key_wins: bool = False) -> Any:
    try:
        _check_shape(text, last_key_wins)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        # All but the first come from values that do not fit their explicit tags.
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        message = f"the file is not valid YAML: {cause}{_hint(error, text)}"
        raise BadFlow(message, code="invalid_syntax") from None
    except RecursionError:
        raise too_deep() from None


class _Dumper(yaml.CSafeDumper):
    """Quotes the texts that either our reader or PyYAML's own would take for something else."""


for _start, _resolvers in _Loader.yaml_implicit_resolvers.items():
    for _tag, _form in _resolvers:
        _Dumper.add_implicit_resolver(_tag, _form, [_start])


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style="|" if "\n" in text else None
    ),
)


def has_comments(text: str) -> bool:
    """Whether a `#` stands between the tokens, where writing the document again loses it."""
    position = 0
    for token in yaml.scan(text, _Loader) if "#" in text else ():
        assert token.start_mark is not None
        assert token.end_mark is not None
        if "#" in text[position : token.start_mark.index]:
            return True
        position = max(position, token.end_mark.index)
    return False


def write_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


def _hint(error: Exception, text: str) -> str:
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return ""
    number = error.problem_mark.line
    line = "".join(text.splitlines()[number : number + 1])[:1_000]
    return next((f"; {hint}" for sign, hint in _HINTS.items() if re.match(sign, line)), "")


def _check_shape(text: str, last_key_wins: bool) -> None:
    """Goes over the events first: building the document would expand aliases and recurse in C."""
    values = 0
    sizes: dict[str | None, int] = {}
    stack: list[_Open] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.NodeEvent) and stack:
            _count_child(stack[-1], event)
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            values += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(parent.anchor == event.anchor for parent in stack):
                raise ValueError(f"the alias '{event.anchor}' contains itself")
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            has_keys = isinstance(event, yaml.MappingStartEvent) and not last_key_wins
            stack.append(_Open(event.anchor, values, set() if has_keys else None))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            sizes[closed.anchor] = values - closed.values_before
        if len(stack) > MAX_NESTING:
            raise too_deep()
        if values > MAX_YAML_VALUES:
            raise TooLarge(f"with its aliases the file has more than {MAX_YAML_VALUES:,} values")


def _count_child(parent: _Open, event: yaml.NodeEvent) -> None:
    is_key = parent.children % 2 == 0
    parent.children += 1
    if parent.keys is not None and is_key and isinstance(event, yaml.ScalarEvent):
        if event.value in parent.keys:
            line = event.start_mark.line + 1 if event.start_mark else "?"
            raise ValueError(f"the key '{event.value}' appears twice, the second at line {line}")
        parent.keys.add(event.value)
