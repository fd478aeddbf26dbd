"""Each expression gives the same text on our SDK as on the real lfx."""

import pytest

from tests.engine.compat.nodes import custom, run
from tests.support import oracle

PROBE = """
import copy
import os
import re
import tempfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
from fastapi.encoders import jsonable_encoder
from langflow.custom import Component
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from lfx.base.data import utils as files
from lfx.base.models import anthropic_constants, google_generative_ai_constants
from lfx.base.models import groq_constants, openai_constants
from lfx.base.prompts.api_utils import process_prompt_template, validate_prompt
from lfx.base.vectorstores.utils import chroma_collection_to_data
from lfx.helpers.base_model import build_model_from_schema, coalesce_bool
from lfx.helpers.data import clean_string, data_to_text, safe_convert
from lfx.io import TabInput
from lfx.schema import DataFrame, Message
from lfx.schema.dotdict import dotdict
from lfx.schema.token_usage import accumulate_usage, extract_usage_from_message
from lfx.serialization import serialize
from lfx.utils import component_utils as forms

ROWS = [{"text": "a|b\\n\\nc\\r\\n", "n": 1, "sender": " "}, {"text": "d", "n": 2, "sender": "x"}]
RICH = {"when": datetime(2020, 1, 2), "price": Decimal("1.5"), "raw": b"x", "é": [None, {1: 2}]}


def changed(target, **attributes):
    for name, value in attributes.items():
        setattr(target, name, value)
    return target


def given(kind, value, **settings):
    return changed(kind(name="field", **settings), value=value).value


def used(read, wrote):
    counts = {"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote}
    return extract_usage_from_message(AIMessage("a", usage_metadata=counts))


def form():
    return dotdict(a={"show": True, "value": 1}, b={"show": False, "input_types": ["Data"]}, c="x")


def prompted(template):
    fields, added = {"old": {"value": "x"}, "kept": {"value": "y"}}, {"template": ["old", "kept"]}
    process_prompt_template(template, "template", added, fields)
    return {name: field["value"] for name, field in fields.items()}, sorted(added["template"])


def in_folder(read, **contents):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in contents.items():
            path = os.path.join(folder, name.replace("__", "/").replace("_", "."))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(content)
        return repr(read(folder)).replace(folder, "")


def parsed(name, content, **options):
    path = "/" + name.replace("_", ".")
    read = lambda folder: files.parse_text_file_to_data(folder + path, **options)
    return in_folder(lambda folder: getattr(read(folder), "text", None), **{name: content})


def found(*options):
    tree = dict.fromkeys(["a_txt", "_b_txt", "c_png", "d__e_txt", "d__f__g_txt"], b"")
    return in_folder(lambda folder: sorted(files.retrieve_file_paths(folder, *options)), **tree)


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

FORMS = """
forms.add_fields(form(), {"a": 1, "d": 2})
forms.update_fields(form(), {"a": 1, "d": 2})
(forms.delete_fields(form(), ["a", "d"]), forms.delete_fields(form(), {"b": 1}))
(forms.get_fields(form(), ["c", "d"]), forms.get_fields(form()))
forms.update_input_types(form())
forms.merge_build_configs(form(), {"a": {"value": 2, "new": 3}, "c": {}, "d": 4})
forms.set_multiple_field_display(form(), fields={"a": False, "b": True, "c": True, "d": True})
forms.set_multiple_field_advanced(form(), value=True, field_list=["a", "c"])
prompted("{new} {{not}} {kept} {new}")
sorted(validate_prompt("{{a}} {b} {{c}}", is_mustache=True))
validate_prompt("{a b}")
validate_prompt("{code}")
validate_prompt("{_a}")
validate_prompt("{a")
(openai_constants.OPENAI_MODEL_NAMES, openai_constants.OPENAI_REASONING_MODEL_NAMES)
(openai_constants.OPENAI_EMBEDDING_MODEL_NAMES, anthropic_constants.ANTHROPIC_MODELS)
(groq_constants.GROQ_MODELS, google_generative_ai_constants.GOOGLE_GENERATIVE_AI_MODELS)
"""

PLAIN_DATA = """
serialize(RICH | {"nan": float("nan"), "pair": (1, 2), "stream": iter([])})
serialize({"text": "abcdef", "items": [1, 2, 3]}, 3, 2)
serialize([Data(n=1), DataFrame(ROWS), pd.Series([1]), pd.Series([1]).sum(), Document("a")])
[coalesce_bool(each) for each in ("True", " y ", "no", 2, 0, None, [1])]
build_model_from_schema([{"name": "a", "type": "text", "multiple": "true"}]).model_json_schema()
build_model_from_schema([{"name": "a", "type": "date"}])
self.to_data([Document("a", metadata={"n": 1}), {"n": 2}, "b"])
self.to_data([AIMessage("a")], keys=["content", "none"], silent_errors=True)
self.create_references_from_data([Data(text="a", n=1), Data(text="b")], include_data=True)
[Data(text="a", sender=each).to_lc_message().type for each in ("Machine", "User")]
Data(text="a").to_lc_message()
Data.from_lc_message(AIMessage("a", id="1"))
[accumulate_usage(used(1, 5), each).model_dump() for each in (None, used(2, 3))]
extract_usage_from_message(AIMessage("a"))
chroma_collection_to_data({"ids": [1, 2], "documents": ["a", "b"], "metadatas": [None, {"n": 1}]})
"""

FILES = """
parsed("a_txt", "déjà vu, déjà lu".encode(), silent_errors=False)
parsed("a_txt", "é".encode("latin-1"), silent_errors=False, encoding="latin-1")
parsed("a_json", b'{"a": [1, "b"]}', silent_errors=False)
parsed("a_yaml", b"a: [1, b]", silent_errors=False)
parsed("a_json", b"{", silent_errors=False)
parsed("a_json", b"{", silent_errors=True)
[found(False, False, 0), found(True, True, 0), found(False, True, 2), found(False, True, 0, [])]
"""

GROUPS = "DATA MESSAGES TABLES HELPERS INPUTS FORMS PLAIN_DATA FILES"


@pytest.mark.parametrize("group", GROUPS.split())
async def test_an_expression_gives_what_it_gives_on_lfx(langchain, group):
    lines = globals()[group]
    expressions = lines.strip().splitlines()
    export = oracle.export()
    node = export.add_custom(PROBE, expressions=expressions)
    on_lfx = oracle.run(export)
    assert on_lfx.error is None

    ours = await run(custom("probe", PROBE, expressions=expressions))

    expected = on_lfx.values[node.id]["out"]["value"]
    for expression in expressions:
        assert ours.outputs["probe.out"][expression] == expected[expression], expression
