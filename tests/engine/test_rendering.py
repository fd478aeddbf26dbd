import pytest

from flowpen.files import File
from flowpen.rendering import Style, render

CHART = File("a [1].png", "image/png", url="https://example.com/a (1).png")


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        ({"lists": "bullets"}, ["é", {"a": True}], "- é\n- {'a': True}"),
        ({"lists": "json texts or repr"}, ["é"], '["é"]'),
        ({"lists": "json texts or repr"}, [{"a": None}], "[{'a': None}]"),
        ({"lists": "json texts or repr"}, [], ""),
        ({"lists": "repr"}, ["é", 1], "['é', 1]"),
        ({"records": "indented json"}, {"é": 1}, '{\n  "é": 1\n}'),
        ({"records": "python"}, {"a": True}, "{'a': True}"),
        ({"booleans": "python"}, False, "False"),
        ({}, False, "false"),
        ({"files": "markdown"}, [CHART], r"![a \[1\].png](https://example.com/a%20%281%29.png)"),
        ({"files": "nothing"}, CHART, ""),
    ],
)
def test_a_style_decides_how_a_value_is_written(style, value, text):
    assert render(value, Style(**style)) == text
