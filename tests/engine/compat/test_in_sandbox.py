from flowpen import formats
from tests.sandbox.harness import open_tenants
from tests.support import oracle

COUNT = """
from langflow.custom import Component
from langflow.io import MessageTextInput, Output
from langflow.schema import DataFrame

class Count(Component):
    inputs = [MessageTextInput(name="text")]
    outputs = [Output(name="words", method="count")]

    def count(self) -> DataFrame:
        return DataFrame([{"word": word, "size": len(word)} for word in self.text.split()])
"""
LONGEST = """
from lfx.custom import Component
from lfx.io import DataFrameInput
from lfx.schema.message import Message

class Longest(Component):
    inputs = [DataFrameInput(name="words"), IntInput(name="top", value=1)]
    outputs = [Output(name="text", method="pick")]

    async def pick(self) -> Message:
        return Message(text=", ".join(self.words.nlargest(self.top, "size").word))
"""


async def test_an_export_with_custom_components_replies_in_the_sandbox_as_on_lfx():
    export = oracle.export()
    question, reply = export.add("ChatInput"), export.add("ChatOutput")
    count, longest = export.add_custom(COUNT), export.add_custom(LONGEST, top=2)
    export.connect(question, count, "text")
    export.connect(count, longest, "words")
    export.connect(longest, reply, "input_value")
    text = "a sandbox for flows"

    async with open_tenants() as tenants:
        host = await tenants.run(formats.load(export.to_bytes()).lower(), text)

    assert host.error is None
    assert host.text == oracle.run(export, text).text == "sandbox, flows"
