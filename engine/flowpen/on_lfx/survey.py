"""Chooses what of an installed environment goes into the set. It imports none of it."""

import inspect
import marshal
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path

import msgspec

from flowpen.errors import RunError
from flowpen.on_lfx import INDEX, SITE, VERSION
from flowpen.on_lfx.finding import components_in
from flowpen.packages import Contents
from flowpen.packages.requirements import name_of

SHARED = ("cryptography", "lxml", "numpy", "pandas")
"""Large libraries that the set leaves to the sandbox, where that has the same version."""

# With it, lfx would look for Langflow's database.
_NEVER = ("langflow", "__pycache__")
_UNCHECKED = util.MAGIC_NUMBER + (1).to_bytes(4, "little")
"""Starts bytecode that Python uses without a look at its source."""
_HEADER_BYTES = 16


class Survey:
    def __init__(self, site: Path, own: Mapping[str, str]) -> None:
        """`own` has the versions of the sandbox's libraries."""
        self._site = site
        found = metadata.distributions(path=[str(site)])
        self._versions = {name_of(each.name): each.version for each in found}
        if self._versions.get("lfx") != VERSION:
            has = self._versions.get("lfx", "none")
            raise RunError(f"Flowpen needs lfx {VERSION}, and {site} has {has}", code="missing_lfx")
        same = [name for name in SHARED if self._versions.get(name) == own.get(name)]
        self._left_out = {*_NEVER, *same, *(f"{name}.libs" for name in same)}
        tops = (
            each.name if each.is_dir() else inspect.getmodulename(each) for each in site.iterdir()
        )
        self._modules = {top for top in tops if top and top.isidentifier()}.difference(_NEVER)
        self._index = {
            name: place
            for name, place, required in components_in(site)
            if required <= self._modules | sys.stdlib_module_names
        }

    def contents(self, unpacked_bytes: int) -> Contents:
        return Contents(
            unpacked_bytes,
            "{}.{}".format(*sys.version_info),
            installed=tuple(sorted(map("==".join, self._versions.items()))),
            modules=tuple(sorted(self._modules)),
            components=tuple(sorted(self._index)),
        )

    def files(self) -> Iterator[tuple[str, Path | bytes]]:
        """Each with its name in the archive. Runs cannot write bytecode, so all of it is here."""
        yield INDEX, msgspec.json.encode(self._index)
        for top in sorted(self._site.iterdir()):
            if top.name in self._left_out:
                continue
            for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
                name = path.relative_to(self._site)
                if path.is_file() and {"tests", "__pycache__"}.isdisjoint(name.parts):
                    yield f"{SITE}/{name}", path.resolve() if path.is_symlink() else path
                    if path.suffix == ".py" and (bytecode := _bytecode_of(path)):
                        yield util.cache_from_source(f"{SITE}/{name}"), bytecode


def _bytecode_of(source: Path) -> bytes | None:
    """None for a source that does not compile, which may never be imported."""
    header, status = _UNCHECKED.ljust(_HEADER_BYTES, b"\0"), source.stat()
    stamp = b"".join(
        (int(each) & 0xFFFFFFFF).to_bytes(4, "little")
        for each in (0, status.st_mtime, status.st_size)
    )
    with suppress(OSError):
        cached = Path(util.cache_from_source(source)).read_bytes()
        if cached.startswith((_UNCHECKED, util.MAGIC_NUMBER + stamp)):
            return header + cached[_HEADER_BYTES:]
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        code = compile(source.read_bytes(), source.name, "exec", dont_inherit=True)
        return header + marshal.dumps(code)
    return None
