"""Makes a component's class from its source, by the rules of Langflow's loader."""

import __future__

import _imp
import ast
import marshal
import re
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from flowpen import tenant_code
from flowpen.compat import modules
from flowpen.compat.blocking import may_wait
from flowpen.compat.custom_component import CustomComponent
from flowpen.errors import RunError
from flowpen.formats.langflow.custom_code import names
from flowpen.formats.langflow.custom_code.outline import NO_COMPONENT, Import, outline_of

_WORD = re.compile(r"\w+")
_LANGCHAIN = ("langchain", "langgraph")
_MAX_ANNOTATION_LENGTH = 500
_MAX_GROWTH = 16
"""Bytecode is a few times as long as its source, unless it holds huge folded constants."""

precompiled: dict[str, bytes] = {}
"""By source, what `precompile` gave, here or in another process of the same sandbox."""


class _Program(NamedTuple):
    module_name: str
    code: CodeType
    imports: list[Import]
    used_names: frozenset[str]
    components: list[str]
    may_wait: bool
    uses_langchain: bool


def load_class(source: str, preferred: str = "") -> type[CustomComponent]:
    """A new class each time, so that nodes and rounds share no module or class variables."""
    program = compile_source(source)
    if not program.components:
        raise RunError(NO_COMPONENT, code="invalid_code")
    module = sys.modules[program.module_name] = ModuleType(program.module_name)
    namespace = vars(module)
    namespace.update(__file__=program.code.co_filename, __builtins__=modules.BUILTINS)
    namespace.update(modules.bind(program.imports, program.used_names))
    exec(program.code, namespace)
    name = preferred if preferred in program.components else program.components[0]
    chosen = namespace[name]
    if not (isinstance(chosen, type) and issubclass(chosen, CustomComponent)):
        raise RunError(f"its class {name} is not a Component", code="invalid_code")
    return chosen


@cache
def compile_source(source: str) -> _Program:
    module = tenant_code.new_module(source)
    filename = str(module.__file__)
    bytecode = precompiled.get(source)
    code, imports, *facts = marshal.loads(bytecode) if bytecode else _compile(source, filename)
    # As Python does for a .pyc file that has moved.
    _imp._fix_co_filename(code, filename)  # type: ignore[attr-defined]
    return _Program(module.__name__, code, list(map(Import._make, imports)), *facts)


def precompile(source: str) -> bytes:
    """Executes nothing. Gives nothing for a faulty source, whose node reports that if it runs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            bytecode = marshal.dumps(_compile(source, ""))
    except Exception:
        return b""
    return bytecode if len(bytecode) <= _MAX_GROWTH * len(source) else b""


def _compile(source: str, filename: str) -> tuple[Any, ...]:
    """A program's fields, after the first, in types that `marshal` can write."""
    outline = outline_of(ast.parse(source, filename))
    tree = ast.Module(outline.definitions, [])
    code = compile(tree, filename, "exec", __future__.annotations.compiler_flag, dont_inherit=True)
    parts = list(_parts_of(code))
    used_names = frozenset(name for part in parts for name in _names_in(part))
    if not used_names.isdisjoint(("eval", "exec", "globals")):
        used_names |= {each.bound_name for each in outline.imports}
    imports = _implicit(tree, used_names, outline.imports) + outline.imports
    waits = may_wait(imports, parts)
    needed = (each for each in imports if each.bound_name in used_names)
    homes = (names.home_of(each.module, each.name or "") or each.module for each in needed)
    is_langchain = any(name.startswith(_LANGCHAIN) for name in (*used_names, *homes))
    return code, list(map(tuple, imports)), used_names, outline.components, waits, is_langchain


def _implicit(tree: ast.Module, used: frozenset[str], imports: list[Import]) -> list[Import]:
    """Imports for those names that need none in Langflow, and are too slow to load for all."""
    slow = {name for name in used if not names.is_light(names.PRE_IMPORTED.get(name, "typing"))}
    slow -= {each.bound_name for each in imports}
    slow -= {getattr(each, "name", "") for each in tree.body}
    # An attribute, as in `docx.Document`, is among the used names too.
    read = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)} if slow else set()
    return [Import(names.PRE_IMPORTED[name], name, None) for name in sorted(slow & read)]


def _parts_of(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts_of(constant)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    # Libraries such as pydantic evaluate the annotations of a class's fields, which are text here.
    if "__annotations__" in code.co_names:
        for constant in code.co_consts:
            if isinstance(constant, str) and len(constant) < _MAX_ANNOTATION_LENGTH:
                yield from _WORD.findall(constant)
