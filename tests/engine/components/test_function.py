import shutil

import pytest

from flowpen import formats
from tests.support.flows import run
from tests.support.service import missing

TEXTS = {"type": "array", "items": {"type": "string"}}


def function(code, returns, **fields):
    node = {"use": "function", "code": code, "with": {"returns": returns, **fields}}
    outputs = {name: f"{{{{ f.{name} }}}}" for name in returns}
    return formats.from_document({"flowpen": 1, "nodes": {"f": node}, "outputs": outputs}).lower()


def thrice(code, language):
    fields = {"language": language, "arguments": {"x": "{{ each.item }}"}, "returns": {"y": {}}}
    body = {"f": {"use": "function", "code": code, "with": fields}}
    each = {"use": "map", "with": {"items": [1, 2, 3]}, "nodes": body}
    each["outputs"] = {"y": "{{ f.y }}"}
    document = {"flowpen": 1, "nodes": {"each": each}, "outputs": {"y": "{{ each.y }}"}}
    return formats.from_document(document).lower()


@pytest.fixture
def node():
    if not shutil.which("node"):
        missing("Node is not installed")


async def test_a_result_is_spread_over_the_outputs_as_json_values():
    code = "def main(a): return {'words': (a, json.dumps(None)), 'n': True, 'none': None}"
    returns = {"words": TEXTS, "n": {"type": "number"}, "none": {"type": "string"}}

    host = await run(function(code, returns, arguments={"a": "é"}))

    assert host.outputs == {"words": ["é", "null"], "n": 1, "none": None}


async def test_a_whole_result_goes_to_its_one_output():
    host = await run(function("def main(): return {'a': 1}", {"out": {}}, result="whole"))

    assert host.outputs == {"out": {"a": 1}}


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("{'words': ['a', 1]}", "the output 'words[1]' must be string, but is number"),
        ("{'e': 1}", """main did not return the output 'words', but {"e": 1}"""),
        ("{'words': [], 'more': 1}", "main returned 'more', which is not a declared output"),
        ("'text'", "main must return an object, but it returned string"),
        ("1 / 0", "ZeroDivisionError: division by zero (line 1: def main(): return 1 / 0)"),
    ],
)
async def test_a_result_that_does_not_fit_is_an_error(result, cause):
    host = await run(function(f"def main(): return {result}", {"words": TEXTS}))

    assert host.error.message == cause


async def test_each_python_call_starts_afresh():
    code = "seen = []\ndef main(x):\n    seen.append(x)\n    return {'y': seen}"

    assert (await run(thrice(code, "python"))).outputs == {"y": [[1], [2], [3]]}


async def test_each_javascript_call_starts_afresh_and_may_print(node):
    code = "let seen = []; async function main({x}) { seen.push(x); console.log(x, '中')\n"
    host = await run(thrice(code + "return {y: seen} } // no line end", "javascript"))

    assert (host.outputs, host.logs) == ({"y": [[1], [2], [3]]}, ["1 中", "2 中", "3 中"])


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("function main() {\n throw new TypeError('no') }", "TypeError: no (line 2)"),
        ("module.exports = {main: () => process.exit()}", "Node ended before the code returned"),
    ],
)
async def test_a_javascript_failure_names_its_cause(node, code, cause):
    assert (await run(function(code, {}, language="javascript"))).error.message == cause


async def test_without_node_no_node_starts(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    host = await run(function("function main() {}", {}, language="javascript"))

    assert (host.error.code, host.error.node, host.notices) == ("missing_program", "f", [])
