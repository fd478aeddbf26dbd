"""Work that the server needs done in a tenant's sandbox. It travels as a run, and leaves none."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from flowpen.errors import Problem
from flowpen.flow import Binding, Const, Fields, Flow, Graph, Node, Ref
from flowpen.needs import Need
from flowpen_core.packages import PackageList
from flowpen_core.policy import CodeUse
from flowpen_core.prepared import PreparedFlow
from flowpen_core.tenant import Tenant

NODE = "component"


class Errand(Struct, frozen=True):
    flow: Flow
    code: tuple[CodeUse, ...] = ()
    """The tenant's code that it executes, which policy judges as it would in a stored flow."""
    by_admin: bool = False
    """Whether that code counts as approved, for this errand alone."""
    needs: tuple[Need, ...] = ()
    """Those that its flow does not show."""
    max_answer_bytes: int = 4 * 2**20
    """Langflow's largest form, with its source, is under a tenth of this."""
    installs: str = ""
    """The id of the environment that it builds, in a sandbox of its own."""

    def admit(self, tenant: Tenant) -> PreparedFlow:
        prepared = PreparedFlow(self.flow, dict.fromkeys(self.code, ""), also_needs=self.needs)
        prepared.admit(self.judged_for(tenant))
        return prepared

    def judged_for(self, tenant: Tenant) -> Tenant:
        if not self.by_admin:
            return tenant
        own = {use.digest for use in self.code}
        return replace(tenant, approved_code=frozenset(own.union(tenant.approved_code)))

    def oversize(self, outputs: dict[str, Any]) -> Problem | None:
        if len(msgspec.json.encode(outputs)) > self.max_answer_bytes:
            message = f"its answer is larger than {self.max_answer_bytes:,} bytes"
            return Problem("output_limit", message, NODE)
        return None


Perform = Callable[[Errand], Awaitable[dict[str, Any]]]
"""Gives an errand's outputs, which are as untrusted as all that a sandbox sends.

Raises `RunError` if the errand failed, and `Unavailable` if the service did.
"""


def building_errand(wanted: PackageList, environment_id: str) -> Errand:
    flow = calling("flowpen.packages.building:build", wanted.arguments(), "result")
    return Errand(flow, installs=environment_id)


def calling(
    function: str, arguments: Mapping[str, Any], output: str, packages: tuple[str, ...] = ()
) -> Flow:
    """A flow of one node, which calls "module:function" of the engine for one of its results."""
    module, _, name = function.partition(":")
    values = {
        key: each if isinstance(each, Binding) else Const(each) for key, each in arguments.items()
    }
    driver = f"from {module} import {name} as main"
    node = Node(NODE, "python", inputs={"values": Fields(values)}, code=driver)
    return Flow(Graph((node,), (), {output: Ref(NODE, output)}), packages={NODE: packages})
