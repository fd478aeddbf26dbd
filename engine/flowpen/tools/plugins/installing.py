"""Examines an uploaded plugin, and builds its environment."""

import asyncio
import shutil
import sys
from pathlib import Path

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flowpen.component import Context
from flowpen.errors import RunError
from flowpen.packages import Contents
from flowpen.packages.building import finish
from flowpen.packages.uv import VirtualEnvironment
from flowpen.tools.plugins import DECLARATION, PYTHON, SOURCE
from flowpen.tools.plugins.declarations import Declaration
from flowpen.tools.plugins.package import Package, invalid
from flowpen.tools.plugins.parameters import declared_values
from flowpen.tools.plugins.process import PluginProcess
from flowpen.tools.provider import Declared

_MINOR_VERSIONS = range(10, 20)


def examine(content: bytes) -> Declared:
    """Refuses what can be told without running any of it."""
    package = Package(content)
    declaration = package.declaration()
    package.requirements()
    _interpreter_for(package, declaration)
    values = declared_values(declaration.credential)
    return Declared(declaration.full_name, declaration.storage_bytes, values)


async def install(context: Context, content: bytes) -> Contents:
    package, root = Package(content), Path("environment").absolute()
    declaration = package.declaration()
    version, interpreter = _interpreter_for(package, declaration)
    await asyncio.to_thread(package.extract, root / SOURCE)
    (root / DECLARATION).write_bytes(msgspec.json.encode(declaration))
    python = VirtualEnvironment(context, root / PYTHON)
    try:
        await python.install(interpreter, package.requirements(), package.locked_versions())
        size = await finish(context, python, root)
        context.log("Starting the plugin")
        async with PluginProcess.started(root, declaration, context.log):
            pass
    except RunError as error:
        if version == (wanted := _wanted(declaration)):
            raise
        message = f"{error.problem.message}\nIt was tried on Python {version}. {_remedy(wanted)}"
        raise RunError(message, code=error.problem.code) from None
    return Contents(size, version, tuple(sorted(python.pins())))


def _interpreter_for(package: Package, declaration: Declaration) -> tuple[str, str]:
    """The version that it names, or else the newest that it does not rule out."""
    found = {f"3.{minor}": shutil.which(f"python3.{minor}") for minor in _MINOR_VERSIONS}
    found[f"3.{sys.version_info.minor}"] = sys.executable
    there = {version: path for version, path in found.items() if path}
    if (wanted := _wanted(declaration)) in there:
        return wanted, there[wanted]
    try:
        allowed = SpecifierSet(package.required_python())
    except InvalidSpecifier as error:
        raise invalid(f"pyproject.toml: {error}") from None
    for version, path in reversed(there.items()):
        if allowed.contains(version):
            return version, path
    raise invalid(f"the sandbox has only Python {', '.join(there)}. {_remedy(wanted)}")


def _wanted(declaration: Declaration) -> str:
    return ".".join(str(declaration.manifest.meta.runner.version).split(".")[:2])[:20]


def _remedy(version: str) -> str:
    return (
        f"The plugin asks for Python {version}. Under bubblewrap the operator can name such an "
        f"interpreter in FLOWPEN_SANDBOX_PYTHONS, and an image gets one with "
        f"`flowpen image --base python:{version}-slim-bookworm`."
    )
