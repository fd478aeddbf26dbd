"""Values that a caller gives for the tenant's variables, for one run."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from flowpen.errors import Forbidden, TooLarge
from flowpen_core.store.secrets import MAX_VALUE_LENGTH
from flowpen_core.tenant import Caller, Tenant, Variable

_PREFIX = "x-langflow-global-var-"


def given_variables(
    caller: Caller, named: Collection[str], given: Mapping[str, str]
) -> dict[str, str]:
    """Those that the flow names. Those in `given` go before headers, whose names have no case."""
    sent = {key.lower(): value for key, value in caller.headers.items()}
    values = {
        name: _as_utf8(sent[key]) for name in named if (key := _PREFIX + name.lower()) in sent
    }
    values |= {name: given[name] for name in named if name in given}
    for name, value in values.items():
        if len(value) > MAX_VALUE_LENGTH:
            raise TooLarge(f"a variable has at most {MAX_VALUE_LENGTH:,} characters")
        # A variable may hold an address, to which the flow then sends the tenant's secrets.
        stored = caller.tenant.variables.get(name)
        if caller.role == "runner" and (stored is None or stored.value):
            message = (
                f"a runner can give the variable '{name}' only if an admin has stored it with an "
                "empty value"
            )
            raise Forbidden(message, code="variable_refused")
    return values


def with_variables(tenant: Tenant, values: Mapping[str, str]) -> Tenant:
    """A value is masked unless the tenant has that variable as a generic one."""
    if not values:
        return tenant
    given = {
        name: replace(tenant.variables.get(name, Variable("")), value=value)
        for name, value in values.items()
    }
    return replace(tenant, variables=tenant.variables | given)


def _as_utf8(value: str) -> str:
    """The server reads every header as Latin-1, which some clients do send."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value
