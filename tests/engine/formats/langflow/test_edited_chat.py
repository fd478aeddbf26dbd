"""An input or output whose code was edited is still where a chat begins or ends."""

import json

import pytest

from flowpen import formats
from flowpen.errors import BadFlow
from tests.support import flows, oracle

SHOUTING = """
from lfx.base.io.chat import ChatComponent
from lfx.schema import Message

class ChatInput(ChatComponent):
    name = "ChatInput"
    inputs = [MultilineInput(name="input_value")]
    outputs = [Output(name="message", method="shout")]

    async def shout(self) -> Message:
        said = Message(text=self.input_value.upper(), sender="User", sender_name="User")
        said.session_id = self.graph.session_id
        return await self.send_message(said)
"""
OLD_STYLE = """
from langflow.custom import CustomComponent

class Twice(CustomComponent):
    def build(self, input_value: str) -> str:
        return input_value.text * 2
"""


def chat(*types):
    export = oracle.export()
    first, last = (export.add(each) for each in types)
    export.connect(first, last, "input_value")
    return export, first, last


def edit(node, old, new):
    code = node.field("code")
    assert old in code["value"]
    code["value"] = code["value"].replace(old, new)


async def test_an_edited_chat_takes_the_message_and_replies_as_on_lfx():
    export = oracle.export()
    question, reply = export.add_custom(SHOUTING), export.add("ChatOutput")
    export.connect(question, reply, "input_value")
    edit(reply, "text = self.convert_to_string()", "text = self.convert_to_string() + '!'")
    source = formats.load(export.to_bytes())

    host = await flows.run(source.lower(), "hello")

    assert {node.runs_as for node in source.nodes} == {"custom"}
    assert host.text == oracle.run(export, "hello").text == "HELLO!"
    assert [(each.sender, each.text) for each in host.stored] == [
        ("User", "HELLO"),
        ("Machine", "HELLO!"),
    ]


async def test_an_edited_text_output_replies_where_there_is_no_chat_output():
    export, question, reply = chat("TextInput", "TextOutput")
    edit(question, "text=self.input_value", "text=self.input_value.upper()")
    edit(reply, "text=self.input_value", "text=self.input_value + '!'")

    host = await flows.run(formats.load(export.to_bytes()).lower(), "hello")

    assert (host.text, host.stored) == ("HELLO!", [])


def with_old_style_node(label):
    """Such a node lists no outputs, and its edges name none."""
    export, _, middle = chat("ChatInput", "TextOutput")
    export.connect(middle, export.add("ChatOutput"), "input_value")
    middle.set(code=OLD_STYLE)
    middle.body["outputs"] = []
    document = export.to_json()
    document["data"]["nodes"][1]["data"]["type"] = label
    del document["data"]["edges"][1]["data"]["sourceHandle"]["name"]
    return formats.load(json.dumps(document).encode())


async def test_a_class_with_a_build_method_gives_its_result_to_the_next_node():
    assert (await flows.run(with_old_style_node("Twice").lower(), "ab")).text == "abab"


def test_a_chat_output_from_before_langflow_1_is_refused_by_name():
    with pytest.raises(BadFlow, match=r"saved before Langflow 1\.0"):
        with_old_style_node("ChatOutput").lower()
