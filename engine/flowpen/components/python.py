import copy
from collections.abc import Collection
from functools import cache, partial
from typing import Annotated, Any, ClassVar

from flowpen import registry, tenant_code
from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.flow import Node
from flowpen.tools.spec import Offer

_module_of = cache(tenant_code.run_module)


class Python(Component):
    """Runs the node's `code`: a function `main`, or a subclass of `flowpen.Component`.

    `main` gets the node's values as keyword arguments. The mapping that it returns is the node's
    outputs; anything else becomes the output `result`.
    """

    values: Annotated[dict[str, Any], doc("The arguments, or the component's fields.")] = {}
    entry: Annotated[str, doc("The function or class, if the code has several.")] = ""

    has_code: ClassVar = True
    routes: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str] | None:
        return None

    async def offers(self, context: Context) -> tuple[Offer, ...]:
        from flowpen.tools.offers import offer_of_function, offers_of_class

        entry = self._find_entry(vars(_module_of(context.node.code or "")))
        if isinstance(entry, type) and issubclass(entry, Component):
            return offers_of_class(entry, context.node.id, self.values)
        return (offer_of_function(entry, context.node.id, self.values),)

    async def run(self, context: Context) -> Outputs:
        entry = self._find_entry(vars(_module_of(context.node.code or "")))
        # Other nodes and later rounds hold the same values.
        values = copy.deepcopy(self.values) | context.arguments
        routes = False
        if isinstance(entry, type) and issubclass(entry, Component):
            routes = entry.routes
            result = await tenant_code.call(entry.configured(values).run, context)
        else:
            result = await tenant_code.call(partial(entry, **values))
        outputs = dict(result) if isinstance(result, dict) else {"result": result}
        if not routes and (lacking := context.wanted - outputs.keys()):
            given = ", ".join(map(str, outputs)) or "nothing"
            message = f"gave no output '{min(lacking)}', which the flow uses; it gave {given}"
            raise RunError(message, code="missing_value")
        return outputs

    def _find_entry(self, namespace: dict[str, Any]) -> Any:
        entry = namespace.get(self.entry or "main")
        # A file must not be able to call what the code merely imports.
        is_own = getattr(entry, "__module__", None) == namespace["__name__"]
        if callable(entry) and (is_own or not self.entry):
            return entry
        classes = registry.defined_in(namespace, Component)
        if self.entry or len(classes) != 1:
            wanted = (
                f"'{self.entry}' itself"
                if self.entry
                else "a function main or exactly one Component"
            )
            raise RunError(f"the code must define {wanted}")
        return classes[0]
