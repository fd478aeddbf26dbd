"""Each expression gives the same text on our SDK as on the real lfx."""

import pytest

from tests.engine.compat.nodes import custom, run
from tests.support import oracle

PROBE = """
import copy
import re
from datetime import datetime
from decimal import Decimal

import pandas as pd
from fastapi.encoders import jsonable_encoder
from langflow.custom import Component
from lfx.helpers.data import clean_string, data_to_text, safe_convert
from lfx.io import TabInput
from lfx.schema import DataFrame, Message
from lfx.schema.dotdict import dotdict

ROWS = [{"text": "a|b\\n\\nc\\r\\n", "n": 1, "sender": " "}, {"text": "d", "n": 2, "sender": "x"}]
RICH = {"when": datetime(2020, 1, 2), "price": Decimal("1.5"), "raw": b"x", "é": [None, {1: 2}]}


def changed(target, **attributes):
    for name, value in attributes.items():
        setattr(target, name, value)
    return target


def given(kind, value, **settings):
    return changed(kind(name="field", **settings), value=value).value


class Probe(Component):
    inputs = [StrInput(name="expressions", is_list=True), IntInput(name="zero", value=0)]
    outputs = [Output(name="out", method="out")]

    def out(self) -> Data:
        return Data(data={each: self.show(each) for each in self.expressions})

    def show(self, expression):
        try:
            shown = repr(eval(expression, globals(), {"self": self}))
        except (ValueError, TypeError, AttributeError, KeyError):
            return "refused"
        return re.sub(r"20[2-9][1-9]-[-0-9 :.]+ UTC", "now", shown)
"""

DATA = """
Data(text="a", n=1)
Data(data={"n": 1}, n=2, m=3).data
Data(data=[1])
Data(data=None).data
Data("a")
Data(n=1).text
Data(n=1).get_text()
Data(n=1, text_key="n").get_text()
Data(n=1)["n"]
Data(n=1).model_dump()
Data(n=Data(m=1)).model_dump()
Data(n=Data(m=1)).model_dump(mode="json")
Data(data=RICH).model_dump_json()
Data(n=1).model_dump_json(indent=4)
Data(n=1).model_dump(exclude={"data"})
Data(n=1).model_copy(update={"text_key": "n"})
dict(Data(n=1))
str(Data(data=RICH))
str(Data(n={1}))
str(Data(n=Data(m=1)))
Data(n=1, l=[1], s="a") + Data(n=2, l=[2], s=3, new=4)
("n" in Data(n=1), bool(Data()), Data(n=1) == Data(n=1), type(Data()).__name__)
changed(Data(), n=1, default_value="x", text_key="n")
copy.deepcopy(Data(n=[1], text_key="n"))
Data(n=1).to_message().text
Data(rows=ROWS).to_dataframe()
Data(n=1, m=2).to_dataframe()
jsonable_encoder(Data(n=Data(m={1})))
jsonable_encoder(RICH)
"""

MESSAGES = """
Message(text="a")
Message()
Message(text=None).text
Message(text=3).text
Message(text="a", sender="User", extra=1).data
Message(data={"text": "a", "sender": "User"}).sender
Message(content="a").text
Message(text="a").model_dump()
Message(text="a").model_dump_json()
Message(**Message(text="a", sender="x").model_dump()).text
Message(text="a", properties={"icon": "x", "source": "y"}).properties.model_dump()
str(Message(text="a"))
changed(Message(text="a"), text="b", sender="x", note=1).data
Message(text="a").to_data()
list(Message(text="a").to_dataframe().columns)
Message.from_data(Data(text="a", sender="x", n=1)).data
Message.from_template("{a} {{b}} {c}", a=Message(text="x"), c=[Data(text="y")]).text
Message.from_template("{a}").text
Message.from_lc_message(dotdict(type="ai", content="a", tool_calls=[], usage_metadata=None)).data
Message.from_template("{{a}} {b}", template_format="mustache", a=1).text
"""

TABLES = """
DataFrame(ROWS)
DataFrame([Data(n=1), Data(m="x")]).to_dict("records")
DataFrame({"n": [1, 2]}).to_data()
DataFrame(pd.DataFrame(ROWS)).to_data_list()
DataFrame([1, 2])
DataFrame([{"s": "a"}, {"s": None}]).to_dict("records")
DataFrame(columns=["n"])
(bool(DataFrame()), bool(DataFrame(ROWS)), DataFrame(ROWS) == 1, type(DataFrame()).__name__)
DataFrame(ROWS).add_row(Data(n=3)).n.tolist()
type(DataFrame(ROWS).sort_values("n").head(1)).__name__
DataFrame(ROWS).groupby("sender").n.sum().to_dict()
DataFrame(ROWS).merge(DataFrame(ROWS), on="n").shape
changed(DataFrame(ROWS), text_key="n").text_key
changed(DataFrame(ROWS), text_key="other")
list(DataFrame(ROWS)[["sender", "n", "text"]].smart_column_order())
"""

HELPERS = r"""
[clean_string(text.replace("/", chr(10))) for text in ("a/ ///b", "//a//", " / ", "a /  b/ ")]
safe_convert(Data(data=RICH | {"é": 1}))
safe_convert([1, "a"])
data_to_text("{text}:{n}:{none}", [Data(data=row) for row in ROWS], sep="/")
data_to_text("{text} {n}", [Data(error="bad"), Data(data={"data": {"n": 1}}), "plain"])
data_to_text("{data}", Data(n=1))
data_to_text("{", Data())
(dotdict(a={"b": 1}).a.b, dotdict()["none"], dotdict().none)
"""

INPUTS = """
[given(IntInput, each) for each in ("3", " 2.9 ", "", None, 1.9, True, Message(text="4"))]
given(IntInput, "x")
[given(FloatInput, each) for each in ("3", "", None, 1, Data(text="4.5"))]
[given(BoolInput, each) for each in ("yes", "0", True, Message(text="false"))]
given(BoolInput, "maybe")
[given(MessageTextInput, each) for each in ("a", Message(text="b"), Data(text="c"), {"text": "d"})]
given(MessageTextInput, Data(n=1))
given(MessageTextInput, 3)
given(MessageTextInput, ["a", Message(text="b")], is_list=True)
given(MessageInput, "a")
given(MessageInput, Data(text="a"))
given(SecretStrInput, Message(text="a"))
[given(DictInput, each) for each in ('{"a": 1}', "", Data(n=1), Message(text="{}"))]
given(DictInput, "[1]")
given(NestedDictInput, Data(text='{"a": 1}'))
[given(TableInput, each) for each in ({"n": 1}, Data(n=1), DataFrame([{"n": 1}]))]
given(TableInput, ["a"])
given(TabInput, "c", options=["a", "b"])
given(MultiselectInput, "a")
(self.zero, self.status, self.name, self.list_inputs(), hasattr(self, "other"))
"""


@pytest.mark.parametrize(
    "lines", [DATA, MESSAGES, TABLES, HELPERS, INPUTS], ids=lambda lines: lines.split("(")[0][1:]
)
async def test_an_expression_gives_what_it_gives_on_lfx(lines):
    expressions = lines.strip().splitlines()
    export = oracle.export()
    node = export.add_custom(PROBE, expressions=expressions)
    on_lfx = oracle.run(export)
    assert on_lfx.error is None

    ours = await run(custom("probe", PROBE, expressions=expressions))

    expected = on_lfx.values[node.id]["out"]["value"]
    for expression in expressions:
        assert ours.outputs["probe.out"][expression] == expected[expression], expression
