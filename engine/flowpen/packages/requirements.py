"""Reads lists of requirements. Each names a package of the index, and says nothing else to uv."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flowpen.errors import BadInput, TooLarge
from flowpen.values import cut

MAX_REQUIREMENTS = 2_000
MAX_LENGTH = 2_000_000
"""A thousand pins, each with its hashes."""
_MAX_LINE = 1_000
"""Without its hashes."""

# The operator's index stands in for whichever one a file names.
_INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url|--trusted-host)[ =]")
_HASH = re.compile(r"--hash[ =](\w+:[0-9a-fA-F]+)")


def read_requirements(given: str | Iterable[str]) -> list[str]:
    """From the text of a requirements file, or from its lines."""
    text = given if isinstance(given, str) else "\n".join(given)
    if len(text) > MAX_LENGTH:
        raise TooLarge(f"a list of requirements has at most {MAX_LENGTH:,} characters")
    lines = "\n".join(text.removeprefix("\ufeff").splitlines()).replace("\\\n", " ").split("\n")
    bare = (re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip() for line in lines)
    wanted = list(dict.fromkeys(line for line in bare if line and not _INDEX_OPTION.match(line)))
    if len(wanted) > MAX_REQUIREMENTS:
        raise TooLarge(f"a list has at most {MAX_REQUIREMENTS:,} requirements")
    return list(dict.fromkeys(map(_checked, wanted)))


def name_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def _checked(line: str) -> str:
    bare = _HASH.sub("", line).strip()
    try:
        requirement = Requirement(bare) if len(bare) <= _MAX_LINE else None
    except (InvalidRequirement, RecursionError):
        requirement = None
    if requirement is None or requirement.url or requirement.name.endswith((".whl", ".gz", ".zip")):
        raise BadInput(
            f"'{cut(bare, 200)}' is not a requirement such as 'pillow>=11': packages come only "
            "from the package index, so addresses, paths and options are not taken",
            code="invalid_requirement",
        )
    return " ".join([str(requirement), *(f"--hash={each}" for each in _HASH.findall(line))])
