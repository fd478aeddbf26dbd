"""Components for an operator to add, and Langflow flows drawn from catalog entries."""

import copy

SHOUT = """
from lfx.custom import Component
from lfx.io import IntInput, MessageTextInput, Output
from lfx.schema import Data, Message


class Shout(Component):
    display_name = "Shout"
    description = "Repeats text in capitals."
    inputs = [MessageTextInput(name="text", required=True), IntInput(name="marks", value=1)]
    outputs = [Output(name="loud", method="shout"), Output(name="facts", method="count")]

    def shout(self) -> Message:
        return Message(text=self.text.upper() + "!" * self.marks)

    def count(self) -> Data:
        return Data(data={"each": 10 // self.marks})

    def forget_everything(self):
        return "not an output"
"""

REVERSE = '''
from os import getenv
from typing import Annotated, ClassVar

from flowpen import Component
from flowpen.component import doc


class Reverse(Component):
    """Turns text around."""

    text: Annotated[str, doc("What to turn.")]
    times: int = 1
    outputs: ClassVar = {"turned": "The text, backwards."}

    def run(self, context):
        return {"turned": self.text[::-1] * self.times}
'''


def write(folder, **modules):
    """A name's `__` stands for a sub-folder."""
    for name, source in modules.items():
        path = folder / f"{name.replace('__', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    return folder


def using(name, output, **values):
    """A flow in Flowpen's format that replies with one output of the named component."""
    return {
        "flowpen": 1,
        "nodes": {
            "ask": {"use": "chat_input"},
            "it": {"use": name, "with": {"text": "{{ ask.message }}", **values}},
            "say": {"use": "reply", "with": {"text": f"{{{{ it.{output} }}}}"}},
        },
    }


def by_type(listing):
    return {name: form for group in listing.values() for name, form in group.items()}


class Canvas:
    """Draws a Langflow flow as a client of the catalog does."""

    def __init__(self, forms):
        self.forms = forms
        self.flow = {"name": "Drawn", "data": {"nodes": [], "edges": []}}

    def add(self, kind, form=None, **values):
        form = copy.deepcopy(form or self.forms[kind])
        for name, value in values.items():
            form["template"].setdefault(name, {"type": "str", "show": True})["value"] = value
        node_id = f"{kind}-{len(self.flow['data']['nodes'])}"
        data = {"id": node_id, "type": kind, "node": form}
        self.flow["data"]["nodes"].append({"id": node_id, "type": "genericNode", "data": data})
        return data

    def connect(self, source, target, field, output=None):
        output = output or source["node"]["outputs"][0]["name"]
        ends = {"sourceHandle": {"name": output}, "targetHandle": {"fieldName": field}}
        edge = {"source": source["id"], "target": target["id"], "data": ends}
        self.flow["data"]["edges"].append(edge)

    def chat_through(self, node, field="text"):
        self.connect(self.add("ChatInput"), node, field)
        self.connect(node, self.add("ChatOutput"), "input_value")
        return self.flow
