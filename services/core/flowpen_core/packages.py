"""A tenant's package environments as its snapshot holds them, and the errand that builds one."""

from contextlib import suppress
from functools import cache
from typing import Self

from msgspec import Struct

from flowpen.errors import TooLarge
from flowpen.packages import Contents
from flowpen_sandbox.libraries import LIBRARIES

OWN = ""
"""Stands for the tenant's own list, where a plugin's environment has the plugin's id."""

MAX_PROGRAMS = 20


class Environment(Struct, frozen=True):
    id: str
    digest: str
    contents: Contents


class PackageList(Struct, frozen=True):
    requirements: list[str] = []
    programs: list[str] = []

    @classmethod
    def read(cls, requirements: str | list[str], programs: str | list[str]) -> Self:
        from flowpen.packages.requirements import read_requirements

        wanted = cls(read_requirements(requirements), read_requirements(programs))
        if len(wanted.programs) > MAX_PROGRAMS:
            raise TooLarge(f"a tenant can have at most {MAX_PROGRAMS} programs")
        return wanted

    def arguments(self) -> dict[str, object]:
        """For `flowpen.packages.building:build`."""
        return {
            "requirements": self.requirements,
            "programs": self.programs,
            "own": library_versions(),
        }


@cache
def library_versions() -> dict[str, str]:
    """Of the sandbox's libraries, which are the same as this process's."""
    from importlib import metadata

    found = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
