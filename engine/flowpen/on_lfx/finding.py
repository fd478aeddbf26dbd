"""Finds the components of lfx and its bundles in an installed environment, by parsing alone."""

import ast
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from msgspec import Struct

_FOLLOWED = ("lfx_", "lfx.base.", "lfx.components.")
"""The rest of lfx needs only what lfx itself depends on."""


class Place(Struct, frozen=True):
    module: str
    imports: tuple[str, ...]
    """Its imports from outside lfx, those in its methods too."""


def components_in(site: Path) -> Iterator[tuple[str, Place, set[str]]]:
    """Each class, with the packages that its module cannot load without."""
    paths = [*sorted(site.glob("lfx/components/**/*.py")), *sorted(site.glob("lfx_*/**/*.py"))]
    top_imports = cache(partial(_top_imports, site))
    for path in sorted(paths, key=lambda each: "deactivated" not in each.parts):
        parts = path.relative_to(site).with_suffix("").parts
        if parts[0] != "lfx_bundles" and "components" not in parts:
            continue
        tree, module = _parsed(path), ".".join(parts)
        anywhere = {name for each in ast.walk(tree) for name in _imported_by(each, "lfx")}
        outside = (name for name in anywhere if not name.startswith(("lfx", "langflow")))
        place, loaded = Place(module, tuple(sorted(outside))), [module]
        for name in loaded:
            if name.startswith(_FOLLOWED):
                loaded += {name.rpartition(".")[0] or name, *top_imports(name)}.difference(loaded)
        for each in tree.body:
            if isinstance(each, ast.ClassDef) and _is_component(each):
                yield each.name, place, {name.partition(".")[0] for name in loaded}


def _top_imports(site: Path, module: str) -> list[str]:
    path, package = site / f"{module.replace('.', '/')}.py", module.rpartition(".")[0]
    if not path.exists():
        path, package = path.with_suffix("") / "__init__.py", module
    return [name for each in _parsed(path).body for name in _imported_by(each, package)]


def _parsed(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def _is_component(found: ast.ClassDef) -> bool:
    names = (each.id for each in ast.walk(found) if isinstance(each, ast.Name))
    bases = [ast.unparse(base) for base in found.bases]
    is_named = any("Component" in base or base.startswith("LC") for base in bases)
    return is_named or (bool(bases) and "display_name" in names)


def _imported_by(node: ast.AST, package: str) -> list[str]:
    match node:
        case ast.Import(aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module, _, level):
            above = package.rsplit(".", level - 1)[0] if level else None
            return [".".join(filter(None, (above, module)))]
    return []
