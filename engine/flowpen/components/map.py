import asyncio
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.flow import Node


class Map(Component):
    """Runs its body once for each item. Inside, this node gives `item` and `index`.

    Each output of the body becomes a list, in the items' order. A round that gives no value for an
    output, because its branch was skipped, adds nothing to that list.
    """

    items: Annotated[list[Any], doc("The items.")]
    concurrency: Annotated[int, doc("How many rounds run at once.", ge=1, le=100)] = 1
    on_item_error: Annotated[
        Literal["fail", "null", "drop"], doc("Whether a failed round fails, gives null or nothing.")
    ] = "fail"

    has_body: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str]:
        return node.body.outputs if node.body else ()

    @classmethod
    def round_names(cls, node: Node) -> Collection[str]:
        return ("item", "index")

    async def run(self, context: Context) -> Outputs:
        names = self.output_names(context.node)
        rounds: list[Outputs] = [{} for _ in self.items]
        waiting = enumerate(self.items)

        async def work() -> None:
            for index, item in waiting:
                try:
                    rounds[index] = await context.run_body(index, {"item": item, "index": index})
                except RunError:
                    if self.on_item_error == "fail":
                        raise
                    if self.on_item_error == "null":
                        rounds[index] = dict.fromkeys(names)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(min(self.concurrency, len(self.items))):
                    tasks.create_task(work())
        except* RunError as errors:
            raise errors.exceptions[0] from None
        return {name: [given[name] for given in rounds if name in given] for name in names}
