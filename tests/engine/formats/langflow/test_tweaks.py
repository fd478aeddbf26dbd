import pytest

from flowpen.errors import BadTweak
from flowpen.needs import needs_of
from tests.support import oracle
from tests.support.langflow import load, reply, same_replies


@pytest.fixture
def flow():
    flow = oracle.export()
    reply(flow, flow.add("Prompt Template", id="text", template="{a} {b}", a="one", b="two"))
    return flow


@pytest.mark.parametrize(
    ("tweaks", "said"),
    [
        ({"text": {"a": "1\\n"}}, "1\n two"),
        ({"Prompt Template": {"b": "2"}}, "one 2"),
        ({"text": {"a": {"value": "1"}}}, "1 two"),
        ({"a": "all", "text": {"b": "{a}"}}, "all {a}"),
        ({"text": {"template": "{b} {a}"}}, "two one"),
        ({"nobody": {"a": "1"}, "text": {"nothing": "1"}, "stream": True}, "one two"),
    ],
)
async def test_tweaks_change_what_they_do_in_langflow(flow, tweaks, said):
    assert await same_replies(flow, tweaks=tweaks) == [said]


def test_a_tweak_lasts_for_one_lowering(flow):
    source = load(flow)
    before = source.lower()
    assert source.lower({"text": {"a": "1"}}) != before
    assert source.lower() == before


def test_a_tweak_replaces_a_variable_and_never_names_one(flow):
    flow.nodes[0].use_variable("a", "SECRET")
    assert needs_of(load(flow).lower({"text": {"a": "OTHER"}}), frozenset()) == []


@pytest.mark.parametrize(
    ("tweaks", "cause"),
    [
        ({"text": {"code": "print()"}}, "cannot change code"),
        ({"code": "print()"}, "cannot change code"),
        ({"text": {"a": {"value": "SECRET", "load_from_db": True}}}, "read a variable"),
        ({"text": {"template": "{c}"}}, "variable 'c'"),
        ({"should_store_message": False, "sender_name": "x" * 300}, "sender_name"),
    ],
)
def test_a_bad_tweak_is_refused_as_such(flow, tweaks, cause):
    with pytest.raises(BadTweak, match=cause):
        load(flow).lower(tweaks)


def test_a_runner_may_tweak_only_what_the_author_marked(flow):
    flow.nodes[0].field("a")["api_editable"] = True
    source = load(flow)
    assert list(source.locked_fields({"text": {"a": "1"}, "nobody": {"b": "2"}})) == []
    for tweaks in {"Prompt Template": {"b": "2"}}, {"b": "2"}:
        assert [problem.node for problem in source.locked_fields(tweaks)] == ["text"]
