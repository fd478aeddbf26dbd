"""The flows that the builder makes are ones that the real lfx runs."""

import pytest

from tests.support import oracle

WORDS = """
    from lfx.custom import Component
    from lfx.io import MessageTextInput, Output
    from lfx.schema import DataFrame

    class Words(Component):
        inputs = [MessageTextInput(name="text")]
        outputs = [Output(name="rows", method="split")]

        def split(self) -> DataFrame:
            if not self.text.strip():
                raise ValueError("no words")
            return DataFrame([{"text": word} for word in self.text.split()])
"""


def chat_through(flow, node, field, last=None, output=None):
    flow.connect(flow.add("ChatInput"), node, field)
    flow.connect(last or node, flow.add("ChatOutput"), "input_value", output=output)
    return flow


@pytest.mark.parametrize(
    "values",
    [
        {"template": "{greeting}, {name}"},
        {"template": "{{greeting}}, {{name}}", "use_double_brackets": True},
    ],
)
def test_a_prompts_variables_take_edges_and_values(values):
    flow = oracle.export()
    prompt = flow.add("Prompt Template", greeting="Hello", **values)
    assert oracle.run(chat_through(flow, prompt, "name"), "world").text == "Hello, world"


def test_a_value_selects_a_dynamic_output():
    flow = oracle.export()
    convert = flow.add("TypeConverterComponent", output_type="JSON", auto_parse=True)
    answer = oracle.run(chat_through(flow, convert, "input_data"), '{"a": 1}')
    assert answer.values[convert.id] == {"data_output": {"type": "Data", "value": {"a": 1}}}


def test_a_loop_runs_its_body_over_a_custom_components_rows():
    flow = oracle.export()
    words, loop = flow.add_custom(WORDS), flow.add("LoopComponent")
    body = flow.add("ParserComponent", pattern="<{text}>")
    join = flow.add("ParserComponent", pattern="{text}", sep="+")
    flow.connect(words, loop, "data")
    flow.connect(loop, body, "input_data", output="item")
    flow.loop_back(body, loop)
    flow.connect(loop, join, "input_data", output="done")
    answer = oracle.run(chat_through(flow, words, "text", join), "a b")
    assert answer.text == "<a>+<b>"
    assert answer.values[words.id]["rows"]["value"] == [{"text": "a"}, {"text": "b"}]


def test_a_components_exception_is_the_answers_error():
    flow = oracle.export()
    assert "no words" in oracle.run(chat_through(flow, flow.add_custom(WORDS), "text"), " ").error


def test_a_model_node_reaches_the_stand_in():
    flow = oracle.export()
    model = flow.add("OpenAIModel", model_name="gpt-4o-mini")
    answer = oracle.run(chat_through(flow, model, "input_value"), "hi")
    assert answer.text == "You said: hi"
    assert [body["model"] for body in answer.model_requests] == ["gpt-4o-mini"]


def test_starter_flows_can_be_read():
    assert b"ChatOutput" in oracle.starter("Basic Prompting")
