"""Edits a flow file in this process, and writes operations briefly."""

from functools import cache

import pytest

from flowpen import formats
from flowpen.editing import edited
from flowpen.editing.drawing import draw, placed
from flowpen.editing.operations import Refused, read_operations
from flowpen.errors import BadFlow
from flowpen_core.catalog import index


def add(type, id="", **more):
    return {"op": "add", "type": type, "id": id, **more}


def configure(node, **fields):
    return {"op": "configure", "node": node, "fields": fields}


def remove(node):
    return {"op": "remove", "node": node}


def move(node, x, y):
    return {"op": "move", "node": node, "position": {"x": x, "y": y}}


def connect(start, end, op="connect"):
    """Each end is `node`, or `node.port`."""
    (source, _, output), (target, _, field) = start.partition("."), end.partition(".")
    ports = {"output": output or None, "field": field or None}
    return {"op": op, "source": source, "target": target, **ports}


def disconnect(start, end):
    return connect(start, end, "disconnect")


@cache
def _forms(format):
    entries = index.build().items()
    return {name: each.form for name, each in entries if format in each.form["metadata"]["formats"]}


class File:
    def __init__(self, content, remarks=()):
        self.content, self.remarks = content, remarks
        self.document, self.source = formats.parse(content), formats.load(content)
        try:
            self.flow, problems = self.source.lower(), []
        except BadFlow as error:
            self.flow, problems = None, error.problems
        self.view = draw(formats.parse(content), self.source, self.flow, _forms(self.source.format))
        self.problems = placed(problems, self.view)
        self.nodes = {node.id: node for node in self.view.nodes}
        self.edges = {
            (f"{each.source}.{each.output or ''}", f"{each.target}.{each.field or ''}"): each.kind
            for each in self.view.edges
        }

    def field(self, node, name):
        return next(each for each in self.nodes[node].fields if each.name == name)

    def edit(self, *operations):
        format = self.source.format
        change = edited(self.content, format, read_operations(operations), _forms(format), {})
        return File(change.content, change.remarks)

    def refusal(self, *operations):
        with pytest.raises(Refused) as refused:
            self.edit(*operations)
        return str(refused.value)
