"""A component's source as Langflow's loader sees it, which is not quite as Python does."""

import ast
from typing import NamedTuple

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef, ast.Assign, ast.AnnAssign)
NO_COMPONENT = "its code defines no subclass of Component"


class Import(NamedTuple):
    module: str
    name: str | None
    alias: str | None

    @property
    def bound_name(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]


class Outline(NamedTuple):
    """Other top-level statements, such as `if`, `try` and calls, never run."""

    imports: list[Import]
    """They run before all else, and `import x` before `from x import y`."""
    definitions: list[ast.stmt]
    components: list[str]
    """The names of the component classes. Unless a node names another, the first one runs."""


def outline_of(tree: ast.Module) -> Outline:
    imports = [found for statement in tree.body for found in imports_in(statement)]
    imports.sort(key=lambda found: found.name is not None)
    definitions: list[ast.stmt] = [each for each in tree.body if isinstance(each, _DEFINITIONS)]
    components: dict[str, None] = {}
    for each in definitions:
        if isinstance(each, ast.ClassDef):
            bases = [base.id for base in each.bases if isinstance(base, ast.Name)]
            if any("Component" in base or "LC" in base or base in components for base in bases):
                components[each.name] = None
    return Outline(imports, definitions, list(components))


def imports_in(statement: ast.AST) -> list[Import]:
    if isinstance(statement, ast.Import):
        return [Import(each.name, None, each.asname) for each in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module not in (None, "__future__"):
        return [Import(str(statement.module), each.name, each.asname) for each in statement.names]
    return []
