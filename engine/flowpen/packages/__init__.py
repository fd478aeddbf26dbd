"""Package environments: folders that a sandbox builds once, and that later runs only read.

One leaves the sandbox that built it as an archive, which no service looks into. Its SHA-256 is its
name. A tenant's own holds a virtual environment in `IMPORTABLE`, and one for each program.
"""

from typing import Annotated

from msgspec import Meta, Struct

FOLDER = "/packages"
"""In a sandbox, it holds a folder for each environment that runs have needed."""
IMPORTABLE = "importable"
PROGRAMS = "programs"

INDEX_HOST = "package-index"
"""The one host that an installing sandbox reaches. The worker answers for the operator's index."""
PART_BYTES = 2**20

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
_Name = Annotated[str, Meta(max_length=255)]
_Names = Annotated[tuple[_Name, ...], Meta(max_length=5_000)]


class Contents(Struct, frozen=True):
    """What the building sandbox says of an environment."""

    unpacked_bytes: Annotated[int, Meta(ge=0, le=2**40)]
    python: _Name = ""
    installed: _Names = ()
    """Each as name==version."""
    modules: _Names = ()
    """What custom code can import from it."""
    libraries: _Names = ()
    """The modules of the sandbox's own that it builds on."""
    components: _Names = ()
    """In the lfx set, the classes of the built-ins that can be loaded."""


class KeepPart(Struct, tag="keep"):
    """The next piece of the archive."""

    content: Annotated[bytes, Meta(min_length=1, max_length=PART_BYTES)]


def folder_of(digest: str) -> str:
    return f"{FOLDER}/{digest}"
