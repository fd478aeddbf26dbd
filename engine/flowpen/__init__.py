"""Flowpen's engine. This is the SDK that components and flow scripts import."""

from flowpen.builder import FlowBuilder
from flowpen.component import Component, Context, Outputs
from flowpen.values import Message, Table

__all__ = ["Component", "Context", "FlowBuilder", "Message", "Outputs", "Table"]
