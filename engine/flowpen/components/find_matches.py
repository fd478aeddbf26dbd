import re
from typing import Annotated, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError


class FindMatches(Component):
    """Finds all matches of a regular expression, in Python's syntax."""

    text: Annotated[str, doc("Where to look.")] = ""
    pattern: Annotated[str, doc("With groups, a match is what those hold.", tool=True)] = ""
    empty_response: Annotated[str, doc("The `text` when nothing is found.")] = ""

    outputs: ClassVar = {
        "records": "A list with a `match` each: text, or a list for several groups.",
        "text": "Each match on a line of its own, with tabs between groups.",
    }

    def run(self, context: Context) -> Outputs:
        try:
            found = list(filter(None, re.findall(str(self.pattern), str(self.text))))
        except (re.error, OverflowError, RecursionError) as error:
            raise RunError(f"pattern: {error}", code="invalid_value") from None
        lines = [each if isinstance(each, str) else "\t".join(each) for each in found]
        return {
            "records": [{"match": each if isinstance(each, str) else list(each)} for each in found],
            "text": "\n".join(lines) if lines else self.empty_response,
        }
