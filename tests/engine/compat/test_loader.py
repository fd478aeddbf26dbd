import subprocess
import sys

import pytest

from flowpen.compat import modules
from flowpen.formats.langflow.custom_code import names
from flowpen.formats.langflow.custom_code.outline import Import
from tests.engine.compat.nodes import HEAD, custom, result_of, run, source


async def with_head(head, body):
    return await run(custom("a", source(body, head=f"{HEAD}{head}\n")))


def test_each_name_in_the_table_can_be_imported(langchain):
    for path, homes in names.MODULES.items():
        imports = [Import(path, name, None) for name in homes]
        for name, value in modules.bind(imports, frozenset(homes)).items():
            assert value is getattr(sys.modules[homes[name]], name), f"{path}.{name}"


async def test_an_exception_names_the_line_even_after_statements_that_are_dropped():
    host = await with_head("print('dropped')\n", "def out(self):\n    return 1 / 0")

    assert host.error.message == "ZeroDivisionError: division by zero (line 10: return 1 / 0)"


async def test_only_imports_definitions_and_assignments_run_at_the_top_level():
    head = "SEEN = ['set']\nSEEN.append('call')\nif True:\n    SEEN = ['if']\nSEEN += ['more']"

    assert (await with_head(head, "def out(self): return SEEN")).outputs["a.out"] == ["set"]


async def test_from_imports_win_over_plain_ones():
    head = "from datetime import datetime\nimport datetime"

    host = await with_head(head, "def out(self): return datetime(2020, 1, 2).day")

    assert host.outputs["a.out"] == 2


@pytest.mark.parametrize(("label", "expected"), [("", "Mine"), ("Child", "Child"), ("X", "Mine")])
async def test_the_first_component_runs_unless_the_node_has_the_type_of_another(label, expected):
    code = source("def out(self): return type(self).__name__") + "\nclass Child(Mine): pass"

    assert (await run(custom("a", code, label=label))).outputs["a.out"] == expected


async def test_an_import_that_we_lack_matters_only_when_it_is_used():
    head = "from lfx.field_typing import Tool\nimport no_such_package"

    unused = await with_head(head, "def out(self) -> Tool | no_such_package.Kind: return 1")
    used = await with_head(head, "def out(self): return no_such_package.call()")

    assert unused.outputs["a.out"] == 1
    assert "No module named 'no_such_package' (line 9" in used.error.message


async def test_modules_can_be_imported_whole_and_stay_hidden_from_other_code():
    body = """
        def out(self):
            import langflow.schema.data
            from lfx import io
            return [langflow.schema.data.Data is Data, io.Output is Output]
    """
    assert await result_of(body) == [True, True]
    assert not {"lfx", "langflow", "loguru"} & sys.modules.keys()


async def test_nodes_with_the_same_code_share_no_variables():
    code = source("def out(self): SEEN.append(1); return SEEN", head=f"{HEAD}SEEN = []\n")

    host = await run(custom("a", code), custom("b", code))

    assert host.outputs == {"a.out": [1], "b.out": [1]}


async def test_a_pydantic_model_of_the_component_can_hold_data():
    head = "from pydantic import BaseModel\nclass Box(BaseModel):\n    item: Optional[Data] = None"

    host = await with_head(head, "def out(self): return Box(item=Data(n=1)).item.n")

    assert host.outputs["a.out"] == 1


def test_a_component_that_only_mentions_pandas_loads_neither_it_nor_pydantic(pytestconfig):
    head = f"{HEAD}import pandas as pd\nfrom lfx.schema import DataFrame\n"
    code = source("def out(self) -> DataFrame | pd.Series: return Data().model_dump()", head=head)
    script = f"""
import asyncio, sys
from tests.engine.compat.nodes import custom, run
assert asyncio.run(run(custom("a", {code!r}))).outputs
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath)

    assert b"flowpen.compat" in loaded.split()
    assert not {b"pandas", b"pydantic"} & set(loaded.split())


@pytest.mark.parametrize("wait", ["", "await "])
async def test_code_of_an_older_release_makes_a_prompt_with_no_import_of_message(wait):
    body = f"""
        async def out(self):
            return {wait}Message.from_template_and_variables("Hi {{name}}", name="Ann")
    """
    code = source(body, head="from langflow.custom import Component\n")

    assert (await run(custom("a", code))).outputs["a.out"] == "Hi Ann"
