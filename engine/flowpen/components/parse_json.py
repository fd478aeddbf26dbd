import re
from typing import Annotated, Any, ClassVar

import msgspec

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


class ParseJson(Component):
    """Reads the JSON in a text. A value that is not text is passed on as it is."""

    text: Annotated[Any, doc("The text.")] = None
    from_model: Annotated[bool, doc("Passes over thoughts, and words around a fence.")] = False
    lenient: Annotated[bool, doc("Text that is not JSON gives itself, not an error.")] = False

    outputs: ClassVar = {"value": "The value."}

    def run(self, context: Context) -> Outputs:
        if not isinstance(self.text, str):
            return {"value": self.text}
        texts = [str(self.text)]
        if self.from_model:
            answer = self.text.rpartition("</think>")[2]
            texts = [answer, *_FENCED.findall(answer)[:1]]
        cause = ""
        for text in texts:
            try:
                return {"value": msgspec.json.decode(text)}
            except (msgspec.DecodeError, RecursionError) as error:
                cause = str(error)
        if self.lenient:
            return {"value": self.text}
        raise RunError(f"the text is not JSON: {cause}", code="invalid_value")
