import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen.errors import BadFlow
from flowpen.formats.langflow.custom_code import read_custom_code
from tests.engine.compat.nodes import HEAD, source

SDK = "flowpen.compat"
PASS = "def out(self): pass"


def read(body, head="", inputs=()):
    return read_custom_code(source(body, inputs, f"{HEAD}{head}\n"), "node")


@pytest.mark.parametrize(
    ("head", "body", "lacking"),
    [
        ("from lfx.services.deps import x", "def out(self): x()", "lfx.services.deps.x"),
        ("", "def out(self):\n    from langflow.graph import Graph", "langflow.graph.Graph"),
        ("from lfx.schema import Image", "def out(self): Image()", "lfx.schema.Image"),
        ("", "def out(self): return super()._get_tools()", "super()._get_tools"),
        ("", "def out(self): self.vertex.edges", "self.vertex.edges"),
        ("", "async def out(self): await self.run_flow()", "self.run_flow"),
        ("", "def out(self): self.graph.get_vertex('a')", "self.graph.get_vertex"),
    ],
)
def test_code_that_uses_the_internals_needs_lfx(head, body, lacking):
    custom = read(body, head)

    assert custom.runs_as == "lfx"
    assert lacking in custom.reason


@pytest.mark.parametrize(
    "body",
    [
        PASS,
        "def out(self, a: Tool = None) -> openai.Client:\n    b: Tool = 1",
        "def update_build_config(self, *a): self._models()\ndef _models(self): Tool, openai",
    ],
)
def test_imports_that_no_run_uses_do_not_count(body):
    custom = read(body, "import openai\nfrom lfx.field_typing import Tool")

    assert (custom.runs_as, custom.packages) == ("custom", (SDK,))


@pytest.mark.parametrize(
    ("head", "body", "packages"),
    [
        ("", "def out(self): return Document('a')", (SDK, "langchain_core")),
        ("from lfx.field_typing import Tool", "def out(self): Tool()", (SDK, "langchain_core")),
        ("import docx", "def out(self): return docx.Document()", ("docx", SDK)),
    ],
)
def test_names_that_langflow_passes_on_need_their_own_package(head, body, packages):
    assert read(body, head).packages == packages


def test_a_helper_of_both_the_editor_and_an_output_counts():
    body = """
        def update_build_config(self, *a): self._models(), self.out()
        def _models(self): openai.models()
        def out(self): self._models()
    """
    assert read(body, "import openai").packages == (SDK, "openai")


def test_packages_are_those_that_a_run_cannot_do_without():
    body = """
        def out(self):
            import json, requests
            logger.info(np.pi)
            if self.cloud:
                import boto3
            try:
                import ujson
            except ImportError:
                ujson = json
    """
    head = "import numpy as np\nfrom loguru import logger"

    assert read(body, head).packages == (SDK, "numpy", "requests")


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("def out(self): return DataFrame()", []),
        ("def out(self): return self.x.to_dataframe()", []),
        (PASS, ["DataFrameInput(name='x')"]),
        (PASS, ["HandleInput(name='x', input_types=['Data', 'Table'])"]),
    ],
)
def test_code_that_meets_a_table_has_pandas_loaded_beforehand(body, inputs):
    assert read(body, inputs=inputs).packages == (SDK, f"{SDK}.dataframe")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("x = 1", "no subclass of Component"),
        ("class A(Component:", "not valid Python"),
        ("from lfx.io import *\nclass A(Component): pass", "from lfx.io import \\*"),
    ],
)
def test_code_that_langflow_could_not_load_is_refused(code, cause):
    with pytest.raises(BadFlow, match=f"node 'n': .*{cause}"):
        read_custom_code(code, "n")


STATEMENTS = ["import a.b as c", "from . import d", "e: c.f", "lambda g: g.h.i", "try: import j"]
STATEMENTS += ["except: pass", "class K(Component): l: m", "async def n(self): self.graph.o"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(STATEMENTS), max_size=6))
def test_any_code_is_read_or_refused(lines):
    try:
        custom = read_custom_code("\n".join([*lines, source(PASS)]), "n")
    except BadFlow as error:
        assert error.problem.code == "invalid_code"
    else:
        assert bool(custom.reason) == (custom.runs_as == "lfx")


def test_reading_runs_nothing_and_loads_no_sdk(tmp_path):
    canary = tmp_path / "canary"
    code = source("def out(self): DataFrame()", head=f"X = open({str(canary)!r}, 'w')\n")
    script = f"""
import sys
from flowpen.formats.langflow.custom_code import read_custom_code
print(read_custom_code({code!r}, "n").runs_as, *sys.modules)
"""
    runs_as, *loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert runs_as == "custom"
    assert not canary.exists()
    assert not {SDK, "pandas"} & set(loaded)
