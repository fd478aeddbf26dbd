"""A flow that has been lowered and studied, and the checks made before each of its runs."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from flowpen.errors import BadInput, Forbidden, Problem
from flowpen.flow import Flow
from flowpen.needs import Need, needs_of
from flowpen_core import policy, providers
from flowpen_core.policy import CodeUse
from flowpen_core.tenant import Tenant, Variable
from flowpen_sandbox.libraries import GUEST_MODULES


@dataclass(frozen=True)
class Remedies:
    """How a user of this interface supplies what a flow needs."""

    model: str
    variable: str


SERVER_REMEDIES = Remedies(
    model="an admin can add a provider for it, or a fallback, with POST /api/v1/providers",
    variable="an admin can add it with POST /api/v1/variables/",
)


def digest_of(code: str) -> str:
    return hashlib.sha256(code.replace("\r\n", "\n").encode()).hexdigest()


@dataclass(frozen=True)
class PreparedFlow:
    flow: Flow

    @cached_property
    def needs(self) -> list[Need]:
        return needs_of(self.flow, GUEST_MODULES)

    @cached_property
    def code(self) -> dict[CodeUse, str]:
        """The source of each node that has custom code."""
        sources = {node.id: node.code for node in self.flow.graph.walk() if node.code is not None}
        return {CodeUse(node_id, digest_of(code)): code for node_id, code in sources.items()}

    def admit(self, tenant: Tenant, remedies: Remedies = SERVER_REMEDIES) -> None:
        """Raise unless the tenant may run this flow now, and has all that it needs."""
        Forbidden.raise_for(self._forbidden(tenant))
        BadInput.raise_for(self._unmet(tenant, remedies))

    def obstacles(self, tenant: Tenant) -> list[Problem]:
        """All that `admit` would object to."""
        return [*self._forbidden(tenant), *self._unmet(tenant, SERVER_REMEDIES)]

    def _forbidden(self, tenant: Tenant) -> list[Problem]:
        return policy.refusals(tenant.policy, self.code, tenant.approved_code)

    def _unmet(self, tenant: Tenant, remedies: Remedies) -> Iterator[Problem]:
        for need in self.needs:
            if need.model and not providers.choose(tenant.providers, need.model):
                message = f"needs {providers.describe(need.model)}; {remedies.model}"
            elif need.kind == "variable" and not (need.optional or need.name in tenant.variables):
                message = f"needs the variable '{need.name}'; {remedies.variable}"
            elif need.kind == "package":
                message = f"imports '{need.name}', which the sandbox does not have"
            else:
                continue
            yield Problem(f"missing_{need.kind}", message, need.node)

    def variables(self, tenant: Tenant) -> dict[str, Variable]:
        """A run gets only the variables that its flow names."""
        names = (need.name for need in self.needs if need.kind == "variable")
        return {name: tenant.variables[name] for name in names if name in tenant.variables}
