import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowpen.errors import BadFlow
from flowpen.formats.ragflow.references import Mention, pieces_of
from tests.support.ragflow import Conversation, asks, canvas, load, part, reply, says

NAMES = st.from_regex(r"(sys|env)\.[a-z_]{1,5}|[A-Za-z:0-9]{1,6}@[a-z0-9_.-]{1,6}", fullmatch=True)
PLAIN = st.text("ab :,\"'\n@.$\\é")
NOISE = st.lists(st.sampled_from(["{", "}", " ", "sys.", "a", "@", ".", "{a@b}"])).map("".join)


@given(st.lists(st.tuples(PLAIN, NAMES, st.integers(1, 3))), PLAIN)
def test_references_are_found_in_any_number_of_paired_braces(pairs, end):
    text = "".join(f"{before}{'{' * n}{name}{'}' * n}" for before, name, n in pairs) + end
    expected = [piece for before, name, _ in pairs for piece in (before, Mention(name))]
    assert pieces_of(text) == [piece for piece in (*expected, end) if piece]


@given(NOISE, st.booleans())
def test_only_spaces_and_pairs_of_braces_are_ever_lost(text, swallow):
    pieces = pieces_of(text, swallow_spaces=swallow)
    again = "".join(piece if isinstance(piece, str) else f"{{{piece.name}}}" for piece in pieces)
    assert again.translate(lost := dict.fromkeys(b"{} ")) == text.translate(lost)
    assert again.count("{") - again.count("}") == text.count("{") - text.count("}")


def test_long_runs_of_braces_and_spaces_are_read_in_one_pass():
    n = 200_000
    assert pieces_of("{ " * n + "{a@b}" + " }" * n) == [Mention("a@b")]
    assert pieces_of("{" * n + "a" * n) == ["{" * n + "a" * n]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{m@content.rows.1.name}", "Bo"),
        ("{m@content.rows.7.name}|{m@content.nothing}", "|"),
        ("{{sys.query}}", "hi"),
        ('{"q":{"text":"{sys.query}","n":{env.n}}}', '{"q":{"text":"hi","n":2}}'),
        ("{env.person.name}", "Cy"),
        ("{unknown} {item}", "{unknown} {item}"),
        ("{% if {env.n} == '2' %}two {sys.query}{% endif %} {{ {sys.query}|upper }}", "two hi HI"),
        ("{sys.conversation_turns}{sys.history}{sys.files}", '1["user: hi"][]'),
    ],
)
async def test_what_a_reference_gives(text, expected):
    model = asks('{"rows": [{"name": "Ann"}, {"name": "Bo"}]}', "end")
    document = canvas(m=model, end=says(text), env={"n": 2, "person": {"name": "Cy"}})
    assert await reply(document) == expected


@pytest.mark.parametrize("text", ["{sys.query}", "{% if true %}{sys.query}{% endif %}"])
async def test_a_users_text_is_never_read_for_references(text):
    hostile = "{env.secret} {{ 7 * 7 }} \\1"
    assert await reply(canvas(m=says(text), env={"secret": "s"}), hostile) == hostile


@pytest.mark.parametrize("name", ["Agent:Gone@content", "env.gone", "sys.gone"])
def test_a_reference_to_nothing_is_refused(name):
    with pytest.raises(BadFlow, match=f"node 'm': Message: .*'{name}'"):
        load(canvas(m=says(f"{{{name}}}"))).lower()


async def test_a_component_waits_for_one_that_it_names_on_another_branch():
    document = canvas(
        begin=part("Begin", "end", "first"),
        end=says("{second@content}"),
        first=asks("slow", "second"),
        second=asks("{first@content}er"),
    )
    assert await reply(document) == "slower"


async def test_a_forms_values_last_and_a_lone_field_takes_the_query():
    begin = part(
        "Begin", "m", inputs={"topic": {"type": "line", "name": "Topic", "value": "stale"}}
    )
    talk = Conversation(canvas(begin=begin, m=says("{begin@topic}")))
    turns = [await talk.say("cats"), await talk.say("hi", topic="dogs"), await talk.say("more")]
    assert [host.text for host in turns] == ["cats", "dogs", "dogs"]
