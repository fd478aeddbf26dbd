import copy

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen import formats
from flowpen.errors import BadFlow, BadInput, BadTweak, Refusal, TooLarge
from flowpen.flow import Const
from flowpen.formats.native.references import parse_value
from flowpen.formats.native.schema import flow_schema
from flowpen.inputs import bind_inputs
from tests.support.flows import flow, run
from tests.support.service import EXAMPLES, HELLO

DOCUMENTS = [formats.parse(path.read_bytes()) for path in sorted(EXAMPLES.glob("*.yaml"))]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a: {use: replay}", "node 'a': unknown component 'replay'; did you mean 'reply'?"),
        ("a: {use: reply, with: {txt: x}}", "node 'a': 'reply' has no field 'txt'; did you mean"),
        ("a: {use: history, with: {limit: few}}", "node 'a': field 'limit': expected an integer"),
        ("a: {use: map, nodes: {}}", "node 'a': the field 'items' is required"),
        ("a: {use: map, with: {items: []}}", "node 'a': 'map' needs nodes of its own"),
        ("a: {use: reply, code: pass}", "node 'a': 'reply' takes no code"),
        ("a: {use: python, code: 'def f(:'}", "node 'a': its code is not valid Python"),
        ("a: {use: text, wiht: {}}", "node 'a': Object contains unknown field `wiht`"),
        ("a: {use: text, after: b}", "node 'a': is connected to 'b', but there is no such node"),
        (
            "a: {use: text, with: {text: '{{ b.text }}'}}",
            "node 'a': refers to 'b', but there is no",
        ),
        ("a: {use: text, with: {text: '{{ name }}'}}", "node 'a': text: cannot read the reference"),
        ("a: {use: text, with: {text: '{{ inputs.x }}'}}", "node 'a': 'inputs' has no 'x'"),
        ("a: {use: text}, b: {use: text, when: a.txet}", "node 'b': 'a' has no 'txet'; did you"),
        ("a: {use: text, after: b}, b: {use: text, after: a}", "is in a cycle: a → b → a"),
        ("a: {use: loop, nodes: {a: {use: text}}}", "node 'a': 2 nodes have this id"),
        ("a: {use: loop, nodes: {b: {use: 1}}}", "node 'b': use: expected text"),
        ("vars: {use: text}", "node 'vars': this name is reserved"),
        ("a b: {use: text}", "the node name 'a b' must be letters"),
        (
            "a: {use: loop, nodes: {b: {use: text}}}, c: {use: text, with: {text: '{{ b.text }}'}}",
            "node 'c': refers to 'b', which is inside the body of another node",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_node_and_cause(nodes, message):
    with pytest.raises(BadFlow) as refusal:
        flow(f"nodes: {{{nodes}}}")

    assert message in str(refusal.value)


def test_too_many_nodes_are_refused():
    with pytest.raises(TooLarge, match="2,001 nodes"):
        flow("nodes:\n" + "".join(f"  n{n}: {{use: text}}\n" for n in range(2_001)))


async def test_a_long_chain_runs():
    links = (
        f"  n{n}: {{use: text, with: {{text: '{{{{ n{n - 1}.text }}}}.'}}}}\n"
        for n in range(1, 2_000)
    )
    host = await run(
        "outputs: {end: '{{ n1999.text }}'}\nnodes:\n  n0: {use: text}\n" + "".join(links)
    )

    assert host.outputs == {"end": "." * 1_999}


async def test_a_callers_text_is_never_a_template():
    tweaked = flow(HELLO, {"say": {"text": "{{ vars.SECRET }}"}})

    assert (await run(tweaked, variables={"SECRET": "x"})).text == "{{ vars.SECRET }}"
    assert (await run(HELLO, "{{ run.id }}")).text == "You said: {{ run.id }}"


def test_a_tweak_of_an_unknown_node_is_refused():
    with pytest.raises(BadTweak, match="did you mean 'say'"):
        flow(HELLO, {"sayy": {"text": "x"}})


async def test_braces_can_be_written():
    source = """
    nodes:
      say: {use: reply, with: {text: '{"a": {"id": {{ run.id }}}} {{ "{{" }}x}}'}}
    """
    assert (await run(source)).text == '{"a": {"id": run-1}} {{x}}'


FORM = """
inputs:
  n: {type: integer}
  on: {type: boolean, default: false}
  tags: {type: list, required: false}
nodes: {}
"""


def test_inputs_are_cast_and_defaults_filled_in():
    assert bind_inputs(flow(FORM), None, {"n": "0", "tags": "[1]"}) == {
        "n": 0,
        "on": False,
        "tags": [1],
    }


@pytest.mark.parametrize(
    ("text", "named", "cause"),
    [
        (None, {}, "'n' is required"),
        (None, {"n": "1.5"}, "'n' must be of type integer"),
        (None, {"n": 1, "tag": []}, "did you mean 'tags'"),
        ("hello", {"n": 1}, "no input is left to take the run's text"),
    ],
)
def test_bad_inputs_are_refused(text, named, cause):
    with pytest.raises(BadInput, match=cause):
        bind_inputs(flow(FORM), text, named)


def test_the_schema_accepts_the_examples_and_catches_a_misspelt_field():
    validator = jsonschema.Draft202012Validator(flow_schema())
    misspelt = {"flowpen": 1, "nodes": {"a": {"use": "reply", "with": {"txt": "x"}}}}

    validator.check_schema(flow_schema())
    for document in DOCUMENTS:
        validator.validate(document)
    assert not validator.is_valid(misspelt)


@given(
    st.lists(st.sampled_from(["{{", "}}", "{", "a", ".", "b", "[", "]", "0", '"', "\\", "??", " "]))
)
def test_any_text_is_a_binding_or_a_clear_error(pieces):
    text = "".join(pieces)
    try:
        binding = parse_value(text)
    except ValueError:
        assert "{{" in text
    else:
        assert binding == Const(text) or "{{" in text


def _places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield value, key
        if isinstance(child, dict | list):
            yield from _places(child)


JUNK = [None, True, -1, 1e99, "", "x", "{{ ask.message }}", [], [None], [{}], {}, {"a": {}}, {1: 2}]


@settings(max_examples=500)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), st.sampled_from(JUNK))
def test_any_damage_gives_a_flow_or_a_refusal(original, place, junk):
    document = copy.deepcopy(original)
    places = list(_places(document))
    holder, key = places[place % len(places)]
    holder[key] = junk
    try:
        assert formats.from_document(document).lower()
    except Refusal as refusal:
        assert refusal.problem.message


def problems_of(text):
    with pytest.raises(BadFlow) as refusal:
        flow(text)
    return refusal.value.problems


def test_independent_mistakes_are_reported_together():
    problems = problems_of("""
    nodes:
      a: {use: repyl}
      b: {use: reply, with: {txt: x}}
      c: {use: reply, with: {text: "{{ zz.text }} {{ a.text }}"}}
    """)

    assert [problem.node for problem in problems] == ["a", "b", "c"]
    assert "one of the operator's" in problems[0].message


def test_a_retried_body_with_a_loose_end_is_refused():
    nodes = "a: {use: loop, retry: {times: 1}, nodes: {b: {use: text, after: z}}}"

    assert problems_of(f"nodes: {{{nodes}}}")[0].code == "dangling_edge"


def test_a_refusal_stays_small_however_many_mistakes_there_are():
    inputs = ", ".join(f"{'a' * 190}{n}: {{}}" for n in range(500))
    text = "".join(f"{{{{ inputs.q{n} }}}}" for n in range(500))
    problems = problems_of(
        f"inputs: {{{inputs}}}\nnodes: {{t: {{use: text, with: {{text: '{text}'}}}}}}"
    )

    assert len(problems) == 100
    assert max(len(problem.message) for problem in problems) < 4_000


def test_inputs_are_limited_in_number_and_length():
    with pytest.raises(TooLarge, match="2,001 inputs"):
        flow("nodes: {}\ninputs:\n" + "".join(f"  i{n}: {{}}\n" for n in range(2_001)))
    with pytest.raises(BadFlow, match="at most 200 characters"):
        flow(f"nodes: {{}}\ninputs: {{{'a' * 201}: {{}}}}")


def test_a_number_in_a_text_field_needs_quotes():
    (problem,) = problems_of("nodes: {a: {use: reply, with: {text: 1.10}}}")

    assert problem.message == "field 'text': expected text, got a number; put it in quotes"


def test_a_key_with_nothing_after_it_is_left_out():
    lowered = flow("description:\ninputs:\n  who:\nnodes:\n  a:\n    use: text\n    with:\n")

    assert [spec.name for spec in lowered.inputs] == ["who"]


SHOUT = """
nodes:
  shout:
    use: langflow_component
    with: {methods: {loud: go}, values: {word: ho}}
    code: |
      from lfx.custom import Component
      from lfx.io import Output, StrInput

      class Shout(Component):
          inputs = [StrInput(name="word")]
          outputs = [Output(name="loud", method="go")]

          def go(self):
              return self.word.upper()
outputs: {loud: "{{ shout.loud }}"}
"""


async def test_a_component_written_for_langflow_runs_in_our_format():
    assert "lfx" not in flow(SHOUT).packages["shout"]
    assert (await run(SHOUT)).outputs == {"loud": "HO"}


@pytest.mark.parametrize("changes", [{"methods": {"loud": "other"}}, {"entry": "Other"}])
def test_a_caller_cannot_choose_which_of_its_code_runs(changes):
    with pytest.raises(BadTweak, match="which code runs"):
        flow(SHOUT, {"shout": changes})
    with pytest.raises(BadFlow, match="cannot hold a reference"):
        flow(SHOUT.replace("{loud: go}", "{loud: '{{ run.id }}'}"))
