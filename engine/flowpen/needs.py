"""What a flow needs from the tenant that runs it."""

from typing import Literal

from msgspec import Struct

from flowpen import registry
from flowpen.flow import VARIABLES, Flow
from flowpen.host import ModelChoice


class Need(Struct, frozen=True, omit_defaults=True):
    kind: Literal["model", "variable", "package"]
    name: str
    node: str | None
    model: ModelChoice | None = None
    enters_code: bool = False
    """Whether custom code is given the variable's value."""
    optional: bool = False


def needs_of(flow: Flow, installed: frozenset[str]) -> list[Need]:
    """`installed` names the modules that the sandbox has."""
    needs = [
        Need("model", choice.name or choice.provider or "default", node.id, choice)
        for node in flow.graph.walk()
        for choice in registry.load(node.component).models(node)
    ]
    needs += [
        Need(
            "variable",
            ref.output,
            user.id if user else None,
            enters_code=bool(user and user.code),
            optional=ref.optional,
        )
        for user, ref in flow.graph.refs()
        if ref.node == VARIABLES
    ]
    needs += [
        Need("package", module, node_id)
        for node_id, modules in flow.packages.items()
        for module in modules
        if module not in installed and module.partition(".")[0] != "flowpen"
    ]
    return list(dict.fromkeys(needs))
