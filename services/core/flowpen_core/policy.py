"""Who may store and run custom code. Every way in asks `refusals`."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from flowpen.errors import Forbidden, Problem
from flowpen.formats.library import Added, Library
from flowpen.tools.provider import Provider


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
    """A node whose code is not built in: it carries a source, or names an operator's component."""

    node: str
    digest: str = ""
    name: str = ""
    as_written: bool = False
    """Whether it calls the source only as that declares. If not, no hash speaks for it."""

    def added_in(self, library: Library) -> Added | None:
        """The operator's component that this is, if any."""
        if self.name:
            return library.named.get(self.name)
        return library.hashed.get(self.digest, [None])[0] if self.as_written else None


def refusals(
    policy: Policy, uses: Iterable[CodeUse], approved: Collection[str], library: Library
) -> list[Problem]:
    """One problem for each node that the policy forbids."""
    found = (_refusal(policy, use, approved, use.added_in(library)) for use in uses)
    return [problem for problem in found if problem]


def code_provider_refusal(policy: Policy, provider: Provider) -> str | None:
    """Only admins save tool providers, so their code needs no further approval."""
    if provider.runs_code() and not policy.allow_custom_components:
        return "runs custom code, and allow_custom_components is false"
    return None


def require_packages_allowed(policy: Policy) -> None:
    """Only admins list packages, so these need no further approval either."""
    if not policy.allow_custom_components:
        message = "packages are custom code, and allow_custom_components is false"
        raise Forbidden(message, code="custom_code_forbidden")


def _refusal(
    policy: Policy, use: CodeUse, approved: Collection[str], added: Added | None
) -> Problem | None:
    if added:
        path_counts = policy.allow_custom_components or policy.allow_components_paths_override
        if path_counts or added.origin == "bundle":
            return None
        message = (
            f"uses '{added.name}' from the components path, and both allow_custom_components and "
            "allow_components_paths_override are false"
        )
        return Problem("custom_code_forbidden", message, use.node)
    if use.name:
        return None  # It has no code, and cannot be lowered.
    if not policy.allow_custom_components:
        message = "has custom code, and allow_custom_components is false"
        return Problem("custom_code_forbidden", message, use.node)
    if policy.custom_component_admin_only and use.digest not in approved:
        message = (
            f"has custom code that no admin has saved or approved (hash {use.digest}), "
            "and custom_component_admin_only is true. An admin approves it with "
            f"PUT /api/v1/tenants/{{id}}/code/{use.digest}/approval"
        )
        return Problem("custom_code_unapproved", message, use.node)
    return None
