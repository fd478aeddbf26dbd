import pytest

from tests.support import oracle, releases
from tests.support.langflow import load, problems, prompt, reply, run_here, same_replies, value


@pytest.mark.parametrize(
    ("template", "mustache"),
    [
        ("{a} and {b}, {a} again", False),
        ('{{"key": "{a}"}} \\n {b}', False),
        ('{"key": "{{a}}"} {{b}} }} {single}', True),
    ],
)
async def test_a_template_is_filled_in_once(template, mustache):
    flow = oracle.export()
    node = flow.add("Prompt Template", template="{a}{b}", b="x\\ny")
    node.set(template=template, use_double_brackets=mustache)
    flow.connect(flow.add("ChatInput"), node, "a")
    reply(flow, node)
    (text,) = await same_replies(flow, "{b} {{b}} \\n")
    assert "{b} {{b}} \\n" in text and "x\ny" in text


@pytest.mark.parametrize(
    ("kind", "content"),
    [("record", {"text": "t", "n": 1}), ("records", [{"text": "a"}, {"text": "b's"}])],
)
async def test_data_in_a_prompt_is_its_text(kind, content):
    flow = oracle.export()
    reply(flow, prompt(flow, "<{data_in}>", data_in=value(flow, kind, content)))
    await same_replies(flow)


@pytest.mark.parametrize(
    ("template", "mustache", "cause"),
    [
        ("{a} {", False, "Single '{'"),
        ("{a.__class__}", False, "no field for the variable 'a.__class__'"),
        ('{"a": 1}', False, "write {{ and }}"),
        ("{{#a}}x{{/a}}", True, "plain name"),
        ("{{{a}}}", True, "plain name"),
        ("{{ a }}", True, "plain name"),
    ],
)
def test_a_bad_template_is_refused_before_the_run(template, mustache, cause):
    flow = oracle.export()
    node = flow.add("Prompt Template", template="{a}")
    node.set(template=template, use_double_brackets=mustache)
    assert oracle.run(flow).error
    assert cause in problems(flow)[node.id]


@pytest.mark.parametrize("release", releases.RELEASES)
async def test_the_chat_and_prompt_nodes_of_each_release(release):
    flow = oracle.export()
    question = releases.add(flow, release, "ChatInput")
    name = releases.add(flow, release, "TextInputComponent", input_value="Ann")
    template = prompt(flow, "{name} asks: {question}", name=name, question=question)
    template.set(code=releases.source(release, "PromptComponent"))
    flow.connect(template, releases.add(flow, release, "ChatOutput"), "input_value")
    assert {node.runs_as for node in load(flow).nodes} == {"native"}
    host = await run_here(flow, "why?")
    assert [(each.sender, each.text) for each in host.stored] == [
        ("User", "why?"),
        ("Machine", "Ann asks: why?"),
    ]


async def test_a_chain_of_prompts_has_no_nodes_between():
    flow = oracle.export()
    last = flow.add("TextInput")
    for _ in range(50):
        last = prompt(flow, "{text}.", text=last)
    assert [node.component for node in load(flow).lower().graph.nodes] == ["text"] * 51
    assert (await run_here(flow, "go")).outputs == {last.id: "go" + "." * 50}
