"""Lets one run use its tenant's packages. This may execute their code, so no parent does it."""

import os
import site
import sys

from flowpen.errors import Problem
from flowpen.packages import IMPORTABLE, PROGRAMS, folder_of


def activate(digest: str) -> Problem | None:
    """They come last in the path: where the sandbox has a library too, its own is the one used."""
    importable, programs = (f"{folder_of(digest)}/{name}" for name in (IMPORTABLE, PROGRAMS))
    version = "{}.{}".format(*sys.version_info)
    if not os.path.isdir(modules := f"{importable}/lib/python{version}/site-packages"):
        message = (
            f"the tenant's packages were not installed for Python {version}, which the sandbox now "
            "has; an admin can install them again with PUT /api/v1/packages"
        )
        return Problem("missing_package", message)
    apart = sorted(os.listdir(programs)) if os.path.isdir(programs) else []
    commands = [f"{importable}/bin", *(f"{programs}/{name}/bin" for name in apart)]
    os.environ["PATH"] = ":".join([*commands, os.environ["PATH"]])
    os.environ.pop("PYTHONPATH", None)  # It would outrank a program's own versions.
    sys.executable = f"{importable}/bin/python"
    site.addsitedir(modules)
    return None
