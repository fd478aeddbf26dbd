from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.flow import Node
from flowpen.needs import Need
from flowpen.tools.spec import Offer
from flowpen.tools.subflows import SubFlow
from flowpen.values import plain


class RunFlow(Component):
    """Runs another of the tenant's flows.

    In tool mode, a model fills those of the flow's inputs that `text` and `inputs` leave open.
    """

    flow: Annotated[str, doc("Its id, name or endpoint name, or a bound name.", max_length=255)]
    version: Annotated[int, doc("0 means the newest.", ge=0, lt=2**31)] = 0
    text: Annotated[str | None, doc("For its chat input, as a run's text.")] = None
    inputs: Annotated[dict[str, Any], doc("Its inputs, by name or title.")] = {}

    outputs: ClassVar = {
        "text": "Its reply.",
        "outputs": "Its outputs, by name.",
        "parts": "Both, as a tool's result.",
    }
    literal_fields: ClassVar = ("flow", "version")

    @classmethod
    def needs(cls, node: Node) -> Iterable[Need]:
        version = int(node.params.get("version", 0))
        yield Need("flow", node.params["flow"], node.id, version=version)

    async def offers(self, context: Context) -> tuple[Offer, ...]:
        return (Offer(self._called(context).spec(), "parts"),)

    async def run(self, context: Context) -> Outputs:
        answer = await self._called(context).run_for_node()
        return {"text": answer.text, "outputs": answer.outputs, "parts": answer.parts}

    def _called(self, context: Context) -> SubFlow:
        return SubFlow(context, self.flow, self.version, self.text, plain(self.inputs))
