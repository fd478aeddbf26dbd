"""The components that reshape text and records, as our own format uses them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen.components.split_text import SplitText
from tests.support.flows import run


async def outcome(component, output, **values):
    return await run(f"""
        nodes:
          it: {{use: {component}, with: {json.dumps(values, indent=1).replace(chr(10), " ")}}}
        outputs: {{result: "{{{{ it.{output} }}}}"}}
    """)


async def result(component, output, **values):
    return (await outcome(component, output, **values)).outputs["result"]


@pytest.mark.parametrize(
    ("expression", "text"),
    [("-3 + 10 % 4", "-1"), (" 7 // 2 ", "3"), ("1 / 3", "0.333333"), ("-1e-9", "0")],
)
async def test_calculator(expression, text):
    assert await result("calculator", "text", expression=expression) == text


@pytest.mark.parametrize(
    "expression", ["abs(1)", "(-8) ** 0.5", "10 ** 10 ** 10", "-" * 9999 + "1"]
)
async def test_the_calculator_does_only_arithmetic(expression):
    error = (await outcome("calculator", "number", expression=expression)).error
    assert (error.code, error.node) == ("invalid_value", "it")


async def test_format_records_names_a_missing_field():
    values = {"records": [{"a": 1}, {"b": 2}], "template": "<{a}>", "separator": ""}
    assert await result("format_records", "text", strict="never", **values) == "<1><>"
    assert (
        "needs the field 'a'" in (await outcome("format_records", "text", **values)).error.message
    )


async def test_convert_keeps_every_item_of_a_list():
    rows = [{"text": "a"}, {"text": "b"}]
    assert await result("convert", "table", value=rows) == rows
    assert await result("convert", "text", value=rows) == "a\nb"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("zip,n\n007,1\n010,\n", [{"zip": "007", "n": 1}, {"zip": "010", "n": None}]),
        ("Well, yes\nor, no, maybe", [{"text": "Well, yes\nor, no, maybe"}]),
    ],
)
async def test_convert_reads_csv_without_losing_anything(text, rows):
    assert await result("convert", "table", value=text, parse=True) == rows


async def test_a_table_shows_all_digits_and_empty_cells():
    host = await run("""
        nodes:
          table: {use: convert, with: {value: [{n: 1234567.89}, {m: x}]}}
          text: {use: convert, with: {value: "{{ table.table }}"}}
        outputs: {text: "{{ text.text }}"}
    """)
    lines = host.outputs["text"].replace(" ", "").splitlines()
    assert lines[2:] == ["|1234567.89||", "||x|"]


async def test_an_overlap_beyond_the_size_is_refused():
    error = (await outcome("split_text", "chunks", source="a", size=5)).error
    assert "overlap (200)" in error.message


@settings(derandomize=True, database=None)
@given(st.lists(st.text("abc", min_size=1, max_size=5)), st.integers(5, 30))
def test_chunks_fit_and_lose_no_word(words, size):
    splitter = SplitText(source=" ".join(words), size=size, overlap=0, separator=" ")
    chunks = [chunk["text"] for chunk in splitter.run(None)["chunks"]]
    assert all(len(chunk) <= size for chunk in chunks)
    assert " ".join(chunks).split() == words
