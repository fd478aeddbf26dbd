"""Who may store and run custom code. Every way in asks `refusals`."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from flowpen.errors import Problem


class Policy(Struct, frozen=True):
    allow_custom_components: bool = True
    custom_component_admin_only: bool = False
    allow_components_paths_override: bool = True

    def within(self, ceiling: "Policy") -> "Policy":
        """The stricter of the two in each setting."""
        return Policy(
            self.allow_custom_components and ceiling.allow_custom_components,
            self.custom_component_admin_only or ceiling.custom_component_admin_only,
            self.allow_components_paths_override and ceiling.allow_components_paths_override,
        )


class CodeUse(Struct, frozen=True):
    """A node whose code is not the server's own."""

    node: str
    digest: str


def refusals(policy: Policy, uses: Iterable[CodeUse], approved: Collection[str]) -> list[Problem]:
    """One problem for each node that the policy forbids."""
    if not policy.allow_custom_components:
        message = "has custom code, and allow_custom_components is false"
        return [Problem("custom_code_forbidden", message, use.node) for use in uses]
    return [
        Problem(
            "custom_code_unapproved",
            f"has custom code that no admin has saved or approved (hash {use.digest}), "
            "and custom_component_admin_only is true",
            use.node,
        )
        for use in uses
        if policy.custom_component_admin_only and use.digest not in approved
    ]
