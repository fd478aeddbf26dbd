from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from flowpen.component import Component, Context, Outputs, doc
from flowpen.flow import Fields, Node
from flowpen.values import as_data

VALUE = "value"


class FirstOf(Component):
    """Joins branches: gives the first of several values. With none, it gives no such output."""

    values: Annotated[list[Any], doc("The choices. Those of skipped nodes are left out.")] = []
    groups: Annotated[dict[str, list[Any]], doc("More lists of choices, each for an output.")] = {}
    take: Annotated[
        Literal["existing", "truthy"],
        doc("`truthy` also passes over null, false, 0, and empty text, lists and objects."),
    ] = "existing"

    outputs: ClassVar = {VALUE: "The first of `values`. A group's is under the group's name."}
    routes: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str] | None:
        groups = node.inputs.get("groups")
        if groups is None:
            return [VALUE, *node.params.get("groups", ())]
        return [VALUE, *groups.fields] if isinstance(groups, Fields) else None

    def run(self, context: Context) -> Outputs:
        found = {}
        for name, choices in {VALUE: self.values, **self.groups}.items():
            for value in choices:
                if self.take == "existing" or as_data(value):
                    found[name] = value
                    break
        return found
