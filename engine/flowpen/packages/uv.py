"""Makes virtual environments with uv, in an installing sandbox. All that it says is logged."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from flowpen.component import Context
from flowpen.errors import RunError
from flowpen.packages import INDEX_HOST

_SETTINGS = {
    "UV_DEFAULT_INDEX": f"http://{INDEX_HOST}/simple/",
    "UV_NO_CONFIG": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_CONCURRENT_DOWNLOADS": "8",
    "UV_CONCURRENT_BUILDS": "2",
    "UV_HTTP_TIMEOUT": "120",
    "UV_NO_WRAP": "1",
    "NO_COLOR": "1",
}
_LINES_IN_ERRORS = 20
_COMPILERS = 2


class VirtualEnvironment:
    """It works wherever its folder is put."""

    def __init__(self, context: Context, folder: Path) -> None:
        self._context = context
        self.folder = folder
        self.python = str(folder / "bin/python")

    @property
    def site(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    @property
    def version(self) -> str:
        return self.site.parent.name.removeprefix("python")

    def distributions(self) -> list[metadata.Distribution]:
        return list(metadata.distributions(path=[str(self.site)]))

    def pins(self) -> list[str]:
        return [f"{each.name}=={each.version}" for each in self.distributions()]

    async def lock(self, requirements: Iterable[str], preferred: Iterable[str]) -> list[str]:
        """A pin for all that these need, which is the preferred one wherever that will do."""
        wanted, locked = Path("wanted.txt"), Path("locked.txt")
        wanted.write_text("\n".join(requirements))
        locked.write_text("\n".join(preferred))
        plain = ("--quiet", "--no-header", "--no-annotate", "--python", sys.executable)
        await self._run("uv", "pip", "compile", *plain, wanted, "--output-file", locked)
        return locked.read_text().splitlines()

    async def install(
        self, python: str, requirements: Iterable[str], constraints: Iterable[str] = ()
    ) -> None:
        await self._run("uv", "venv", "--quiet", "--relocatable", "--python", python, self.folder)
        for script in self.folder.glob("bin/*activate*"):
            script.unlink()
        wanted, allowed = Path("requirements.txt"), Path("constraints.txt")
        wanted.write_text("\n".join(requirements))
        allowed.write_text("\n".join(constraints))
        if wanted.stat().st_size:
            lists: list[str | Path] = ["--requirements", wanted]
            lists += ["--constraints", allowed] if allowed.stat().st_size else []
            await self._run("uv", "pip", "install", "--python", self.python, *lists)

    async def compile(self, folder: Path) -> None:
        """Runs cannot write bytecode. It holds no time or path, so a rebuild gives the same."""
        found = (path for path in folder.rglob("*.py") if "tests" not in path.parts)
        sources = sorted(map(str, found))
        self._context.log(f"Compiling {len(sources):,} files")
        command = (self.python, "-I", "-m", "compileall", "-qq", "-f", "-s", str(folder), "-i", "-")

        async def compile_share(share: list[str]) -> None:
            # Its status is not read: a source that does not compile may never be imported.
            process = await asyncio.create_subprocess_exec(
                *command, "--invalidation-mode=unchecked-hash", stdin=asyncio.subprocess.PIPE
            )
            await process.communicate(os.fsencode("\n".join(share)))

        await asyncio.gather(*(compile_share(sources[n::_COMPILERS]) for n in range(_COMPILERS)))

    async def _run(self, *command: str | Path) -> None:
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        # Python's own subprocesses, as of a build, lose the descriptor that /tmp leads through.
        folders = dict.fromkeys(("HOME", "TMPDIR"), str(Path.cwd()))
        process = await asyncio.create_subprocess_exec(
            *command,
            env=inherited | folders | _SETTINGS,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=2**24,
        )
        assert process.stdout
        last: deque[str] = deque(maxlen=_LINES_IN_ERRORS)
        async for said in process.stdout:
            line = said.decode(errors="replace").rstrip()
            if line and not line.startswith(("Using Python", " Downloaded")):
                self._context.log(line)
                last.append(line.strip()[:1_000])
        if await process.wait():
            raise RunError("\n".join(last), code="install_failed")
