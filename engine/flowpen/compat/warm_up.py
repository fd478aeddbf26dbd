"""Loads the SDK ahead of need, with no tenant data, so that forks start quickly."""

from typing import Any

from flowpen.compat import modules, toolkit  # noqa: F401
from flowpen.compat.boundary import from_engine, to_engine
from flowpen.compat.loader import compile_source, load_class, precompile, precompiled
from flowpen.flow import Fields, Node, Ref

_CODE = """
from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema import Message

class Sample(Component):
    inputs = [MessageTextInput(name="text", display_name="Text")]
    outputs = [Output(name="message", method="shout")]

    def shout(self) -> Message:
        return Message(text=f"{self.text.upper()}!")
"""
SAMPLE_NODE = Node(
    "sample",
    "langflow_component",
    {"methods": {"message": "shout"}},
    {"values": Fields({"text": Ref("say", "message")})},
    code=_CODE,
)
"""Follows the scheduler's sample flow in a rehearsal. It needs no thread."""


def warm_up() -> None:
    modules.load_light_names()
    precompiled[_CODE] = precompile(_CODE)
    # The interpreter specialises code that has run a few times, and forks inherit that.
    for _ in range(10):
        sample: Any = load_class(_CODE)()
        sample.set_attributes({"text": from_engine("warm", Ref("node", "output"))})
        to_engine(sample.shout())
    # A fork that rehearses should load the bytecode too.
    compile_source.cache_clear()
