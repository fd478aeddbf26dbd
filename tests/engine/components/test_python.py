import pytest

from tests.support.flows import python_flow, run


async def test_an_async_function_runs():
    host = await run(python_flow("async def main(a, b): return a + b", a=1, b=2))

    assert host.outputs == {"result": 3}


async def test_a_component_class_checks_its_fields_and_logs():
    code = """
    from flowpen import Component

    class Repeat(Component):
        times: int = 1
        word: str

        def run(self, context):
            self.log(self.times)
            return {"result": self.word * self.times}
    """
    host = await run(python_flow(code, word="ho", times="3"))
    refused = await run(python_flow(code, word="ho", times="many"))

    assert (host.outputs, host.logs) == ({"result": "hohoho"}, ["3"])
    assert str(refused.error) == "node 'code': times: expected an integer, got text"


async def test_leaving_out_an_output_that_the_flow_uses_is_an_error():
    host = await run(python_flow("def main(): return {'reslt': 1}"))

    assert "gave no output 'result', which the flow uses; it gave reslt" in host.error.message


async def test_code_cannot_change_what_other_rounds_are_given():
    flow = """
    nodes:
      each:
        use: map
        with: {items: [1, 2]}
        nodes:
          grow:
            use: python
            with: {seen: [], item: "{{ each.item }}"}
            code: |
              def main(seen, item):
                  seen.append(item)
                  return seen
        outputs: {seen: "{{ grow.result }}"}
    outputs: {seen: "{{ each.seen }}"}
    """
    assert (await run(flow)).outputs == {"seen": [[1], [2]]}


async def test_results_become_json():
    code = """
    import datetime, decimal, numpy

    def main():
        return [datetime.date(2026, 1, 2), decimal.Decimal("1.50"), numpy.arange(2), {3}, 1j]
    """
    host = await run(python_flow(code))

    assert host.outputs == {"result": ["2026-01-02", "1.50", [0, 1], [3], "1j"]}


def giving(expression):
    return python_flow(
        "import collections, pathlib, numpy as np, pandas as pd, pydantic\n"
        "class Point(pydantic.BaseModel):\n    y: int\n"
        f"def main(): return {{'result': {expression}}}"
    )


@pytest.mark.parametrize(
    ("expression", "data"),
    [
        ("pd.DataFrame({'a': range(100)})", [{"a": n} for n in range(100)]),
        ("pd.DataFrame({'k': ['x', 'x'], 'n': [1, 2]}).groupby('k').sum()", [{"k": "x", "n": 3}]),
        ("[pd.Series([1, 2]), pd.Series({'a': 1})]", [[1, 2], {"a": 1}]),
        ("[pd.NA, pd.NaT, np.int64(3), np.array([1.5])]", [None, None, 3, [1.5]]),
        ("np.array(['2026-01-02'], 'datetime64[ns]')", ["2026-01-02T00:00:00.000000000"]),
        ("pd.DataFrame({'at': [pd.Timestamp('2026-01-02')]})", [{"at": "2026-01-02T00:00:00"}]),
        ("[Point(y=2), collections.deque([1]), range(1)]", [{"y": 2}, [1], [0]]),
        ("[pathlib.Path('a/b'), {'a': 1}.keys()]", ["a/b", ["a"]]),
    ],
)
async def test_an_object_is_given_in_its_json_form(expression, data):
    assert (await run(giving(expression))).outputs == {"result": data}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("(n for n in [1])", "type generator has no JSON form"),
        ("[object()]", "type object has no JSON form"),
        ("pd.DataFrame([[1, 2]], columns=['a', 'a'])", "repeated column names"),
    ],
)
async def test_an_object_with_no_json_form_fails_by_name(expression, cause):
    message = (await run(giving(expression))).error.message

    assert "the output 'result'" in message
    assert cause in message


async def test_other_nodes_read_a_dataframe_as_its_rows_and_python_gets_it_whole():
    host = await run("""
    nodes:
      make:
        use: python
        code: |
          import pandas
          def main(): return pandas.DataFrame({"a": [1, 2]})
      total:
        use: python
        with: {rows: "{{ make.result }}"}
        code: "def main(rows): return rows.a.sum()"
      each:
        use: map
        with: {items: "{{ make.result }}"}
        nodes: {}
        outputs: {a: "{{ each.item.a }}"}
      say: {use: reply, with: {text: "{{ make.result }} {{ make.result[1].a }}"}}
    outputs: {a: "{{ each.a }}", total: "{{ total.result }}"}
    """)

    assert host.text == '[{"a": 1}, {"a": 2}] 2'
    assert host.outputs == {"a": [1, 2], "total": 3}


async def test_a_reply_of_an_object_with_no_json_form_fails():
    host = await run("""
    nodes:
      make: {use: python, code: "def main(): return object()"}
      say: {use: reply, with: {text: "{{ make.result }}"}}
    """)

    assert "type object has no JSON form" in host.error.message


async def test_an_exceptions_note_comes_after_its_cause():
    code = (
        "def main():\n    error = ValueError('cause')\n    error.add_note('note')\n    raise error"
    )

    assert (await run(python_flow(code))).error.message.startswith("ValueError: cause\nnote")


async def test_a_time_limit_ends_a_node_that_never_waits():
    host = await run(f"""
    nodes:
      sort:
        use: router
        timeout_s: 0.01
        with:
          value: {"a" * 200}!
          cases: [{{name: y, when: [{{operator: matches, to: "(a+)+$"}}]}}]
    """)

    assert (host.error.code, host.error.node) == ("node_timeout", "sort")


async def test_async_code_that_blocks_past_its_time_limit_does_not_succeed():
    host = await run("""
    nodes:
      nap:
        use: python
        timeout_s: 0.01
        code: |
          import time
          async def main(): time.sleep(0.02)
    """)

    assert host.error.code == "node_timeout"
