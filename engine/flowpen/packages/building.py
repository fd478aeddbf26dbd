"""Builds a tenant's own environment, in an installing sandbox."""

import inspect
import sys
import sysconfig
from pathlib import Path

import flowpen
from flowpen.component import Context, current_context
from flowpen.errors import RunError
from flowpen.packages import IMPORTABLE, PROGRAMS, Contents
from flowpen.packages.archive import send_archive
from flowpen.packages.requirements import name_of
from flowpen.packages.uv import VirtualEnvironment


async def build(requirements: list[str], programs: list[str], own: dict[str, str]) -> Contents:
    """`own` has the versions of the sandbox's libraries."""
    context, root = current_context.get(), Path("environment").absolute()
    importable = VirtualEnvironment(context, root / IMPORTABLE)
    try:
        await importable.install(sys.executable, requirements, map("==".join, own.items()))
    except RunError as error:
        raise _with_hint(error, own) from None
    installed, libraries = importable.pins(), _build_on_own(importable, own)
    modules = _modules_in(importable.site)
    for number, program in enumerate(programs):
        apart = VirtualEnvironment(context, root / PROGRAMS / f"{number:03}")
        await apart.install(sys.executable, [program])
        installed += [pin for pin in apart.pins() if name_of(pin) == name_of(program)]
    size = await finish(context, importable, root)
    return Contents(size, importable.version, tuple(sorted(installed)), modules, libraries)


async def finish(context: Context, compiler: VirtualEnvironment, root: Path) -> int:
    """Hand the environment to the worker. Gives the room that it takes."""
    await compiler.compile(root)
    context.log("Storing the environment")
    return await send_archive(context.host, root)


def _build_on_own(environment: VirtualEnvironment, own: dict[str, str]) -> tuple[str, ...]:
    """Of the sandbox's own libraries, keep only the metadata. Gives their modules."""
    site, shared = environment.site, set()
    for distribution in environment.distributions():
        if name_of(distribution.name) in own:
            for file in distribution.files or ():
                if (top := file.parts[0]) != ".." and not top.endswith(".dist-info"):
                    (site / file).unlink(missing_ok=True)
                    shared.add(top.removesuffix(".py"))
    homes = (str(Path(flowpen.__path__[0]).parent), sysconfig.get_path("purelib"))
    (site / "flowpen.pth").write_text("\n".join(homes))
    return tuple(sorted(filter(str.isidentifier, shared)))


def _modules_in(site: Path) -> tuple[str, ...]:
    names = (each.name if each.is_dir() else inspect.getmodulename(each) for each in site.iterdir())
    return tuple(sorted(name for name in names if name and name.isidentifier()))


def _with_hint(error: RunError, own: dict[str, str]) -> RunError:
    said = error.problem.message
    if not (pins := [pin for pin in map("==".join, own.items()) if f" {pin}" in said]):
        return error
    hint = (
        f"The sandbox itself has {', '.join(pins)}, which custom code cannot replace. A package "
        "that is only run as a command can go under `programs`, where it has its own versions."
    )
    return RunError(f"{said}\n{hint}", code=error.problem.code)
