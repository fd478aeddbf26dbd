import json
from typing import Annotated, Any, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.values import as_data, plain


class QueryJson(Component):
    """Runs a jq program on a value. Text is read as JSON, and mended if it nearly is."""

    value: Annotated[Any, doc("Text, a record, or a list of them.")] = None
    query: Annotated[str, doc("The program, such as `.items[].name`.", tool=True)] = "."
    as_list: Annotated[bool, doc("Puts a lone value in a list first.")] = False

    outputs: ClassVar = {
        "values": "A list of the results.",
        "records": "The same, with each that is no object written in the field `text`.",
    }
    libraries: ClassVar = ("jq", "json_repair")

    def run(self, context: Context) -> Outputs:
        import jq

        if not (value := as_data(self.value)) and not isinstance(value, dict):
            return {"values": [], "records": []}
        items = [_read(each) for each in (value if isinstance(value, list) else [value])]
        data = items if self.as_list or isinstance(value, list) else items[0]
        try:
            values = jq.compile(str(self.query or ".")).input_text(json.dumps(data)).all()
        except ValueError as error:
            raise RunError(f"query: {error}", code="invalid_value") from None
        records = [each if isinstance(each, dict) else {"text": str(each)} for each in values]
        return {"values": values, "records": records}


def _read(item: Any) -> Any:
    from json_repair import repair_json

    if not isinstance(item, str):
        return plain(item)
    if not (mended := repair_json(str(item).removeprefix("\ufeff"))):
        raise RunError("the text is not JSON", code="invalid_value")
    return json.loads(mended)
