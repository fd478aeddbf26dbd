from collections.abc import Collection
from typing import Annotated, Any, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.flow import Node
from flowpen.tools.spec import Offer


class LangflowComponent(Component):
    """Runs the node's `code`, a custom component written for Langflow.

    An output that the code stops is left out, which skips the nodes that depend on it.
    """

    methods: Annotated[
        dict[str, str | None], doc("The outputs to give, each with its method.")
    ] = {}
    values: Annotated[dict[str, Any], doc("The values of the component's inputs.")] = {}
    title: Annotated[str, doc("The node's display name.")] = ""
    entry: Annotated[str, doc("The class to run, if the code has several.")] = ""
    only: Annotated[list[str], doc("In tool mode, the tools to give, if it has any of them.")] = []
    fixed: Annotated[list[str], doc("In tool mode, the inputs that the model does not see.")] = []

    has_code: ClassVar = True
    routes: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str] | None:
        methods = node.params.get("methods", {})
        return methods if isinstance(methods, dict) else None

    async def offers(self, context: Context) -> tuple[Offer, ...]:
        # The API loads this module too, and has no use for the SDK.
        from flowpen.compat.runner import fresh_component
        from flowpen.compat.toolkit import offers_of

        with fresh_component(context, {}, self.values, self.title, self.entry) as component:
            return await offers_of(component, self.only, self.fixed)

    async def run(self, context: Context) -> Outputs:
        from flowpen.compat.runner import fresh_component, run_node
        from flowpen.compat.toolkit import call_tool, called_tool

        if tool := called_tool(context):
            with fresh_component(context, {}, self.values, self.title, self.entry) as component:
                return await call_tool(component, tool, context.arguments)
        return await run_node(context, self.methods, self.values, self.title, self.entry)
