from collections.abc import Collection
from typing import ClassVar

from flowpen.component import Component, Context, Outputs
from flowpen.flow import Node


class Group(Component):
    """Runs its body once, and gives the body's outputs. So several nodes can act as one."""

    has_body: ClassVar = True
    routes: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str]:
        return node.body.outputs if node.body else ()

    async def run(self, context: Context) -> Outputs:
        return await context.run_body(0, {})
