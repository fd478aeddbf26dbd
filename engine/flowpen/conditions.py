"""Comparisons, as routers make them."""

import operator
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import UNSET, Struct

from flowpen.component import doc
from flowpen.errors import RunError
from flowpen.rendering import render
from flowpen.values import as_data

Operator = Literal[
    "equals", "not equals", "contains", "not contains", "starts with", "ends with", "matches",
    "<", "<=", ">", ">=", "empty", "not empty",
]  # fmt: skip

_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "equals": operator.eq,
    "contains": operator.contains,
    "starts with": str.startswith,
    "ends with": str.endswith,
}


class Condition(Struct, forbid_unknown_fields=True):
    operator: Annotated[Operator, doc("The comparison.")]
    to: Annotated[Any, doc("What it is compared to.")] = None
    value: Annotated[Any, doc("What is tested, if not the router's `value`.")] = UNSET
    case_sensitive: Annotated[bool, doc("Whether letter case counts.")] = True
    lenient: Annotated[bool, doc("A bad number or pattern is false, not an error.")] = False

    def holds(self, default: Any) -> bool:
        value = as_data(default if self.value is UNSET else self.value)
        test = self.operator.removeprefix("not ")
        try:
            return self._test(test, value) == (test == self.operator)
        except (ValueError, TypeError, re.error) as error:
            if self.lenient:
                return False
            raise RunError(
                f"cannot test '{self.operator}': {error}", code="invalid_value"
            ) from None

    def _test(self, test: str, value: Any) -> bool:
        if test == "empty":
            return value is None or value in ("", [], {})
        if test in _ORDERS:
            return _ORDERS[test](float(value), float(self.to))
        if test == "matches":
            flags = re.NOFLAG if self.case_sensitive else re.IGNORECASE
            return bool(re.match(render(self.to), render(value), flags))
        if test == "contains" and isinstance(value, list | dict):
            return any(self._test("equals", item) for item in value)
        if test == "equals" and not isinstance(value, str) and not isinstance(self.to, str):
            return bool(value == self.to)
        text, other = render(value), render(self.to)
        if not self.case_sensitive:
            text, other = text.lower(), other.lower()
        return _TEXT_TESTS[test](text, other)
