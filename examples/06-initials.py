"""A flow built in Python, with a component of its own. It needs no model.

flowpen run examples/06-initials.py "portable network graphics"
"""

from flowpen import Component, FlowBuilder


class Initials(Component):
    """The first letter of each word."""

    text: str
    separator: str = ""

    outputs = {"letters": "The letters, in capitals."}

    def run(self, context):
        words = self.text.split()
        self.log(f"{len(words)} words")
        return {"letters": self.separator.join(word[0].upper() for word in words)}


graph = FlowBuilder("Initials")
ask = graph.add("chat_input", text="portable network graphics")
initials = graph.add(Initials, text=ask["message"], separator=".")
graph.add("reply", text=f"That is {initials['letters']}")
