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
    assert str(refused.error) == "node 'code': times: Expected `int`, got `str`"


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
