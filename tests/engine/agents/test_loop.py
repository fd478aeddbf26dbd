import asyncio

import pytest

from flowpen.errors import BadFlow, RunError
from flowpen.events import Thought, ToolFinished, ToolProgress, ToolStarted
from flowpen.llm import NO_STOP, NO_TOOLS, TOO_LONG
from tests.support.agents import calls, observations, scripted
from tests.support.flows import flow, run

SUM = ("sum", {"expression": "2 + 3"})


def agent(tools="sum: {use: calculator, tool_mode: true}", **fields):
    names = [line.partition(":")[0] for line in tools.splitlines() if line[:1].isalpha()]
    given = {"prompt": "Go", "tools": [f"{{{{ {name}.tools }}}}" for name in names], **fields}
    nodes = f"{tools}\nagent: {{use: agent, with: {given}}}\n"
    nodes += "say: {use: reply, with: {text: '{{ agent.text }}'}}"
    wanted = ("answer", "stop_reason", "steps", "structured", "usage")
    outputs = {name: f"{{{{ agent.{name} }}}}" for name in wanted}
    return "nodes:\n  " + nodes.replace("\n", "\n  ") + f"\noutputs: {outputs}"


def coded(name, code, extra=""):
    return f"{name}:\n  use: python\n  tool_mode: true\n{extra}  code: |\n    " + code.replace(
        "\n", "\n    "
    )


async def test_an_agent_calls_a_tool_and_streams_its_answer():
    host = await run(agent(), host=scripted(calls(SUM, saying="Let me see."), "It is 5."))

    assert host.tokens == ["Let ", "me ", "see.", "\n\nIt ", "is ", "5."]
    assert (host.outputs["answer"], host.outputs["stop_reason"]) == ("It is 5.", "answered")
    assert host.outputs["usage"]["total_tokens"] == 24
    assert host.outputs["steps"][0]["calls"][0]["result"] == "5" == observations(host)[0]
    (spec,) = host.requests[0].tools
    assert (spec.name, spec.parameters["required"]) == ("sum", ["expression"])
    assert [each.text for each in host.of_type(Thought)] == ["Let me see.", ""]
    assert [each.status for each in host.of_type(ToolFinished)] == ["succeeded"]


async def test_parallel_calls_overlap_and_share_no_state():
    code = """import asyncio
from typing import Annotated
from flowpen import Component
from flowpen.component import doc
both = asyncio.Barrier(2)
class Note(Component):
    word: Annotated[str, doc("A word.", tool=True)]
    seen: list = []
    outputs = {"all": "The words."}
    async def run(self, context):
        self.seen.append(self.word)
        self.log(self.word)
        context.progress("half", 1, 2)
        await both.wait()
        return {"all": self.seen}"""
    wanted = calls(("note", {"word": "a"}), ("note", {"word": "b"}))
    tool = coded("note", code, "  with: {seen: [x]}\n")

    host = await run(agent(tool), host=scripted(wanted, "Done"))

    assert observations(host) == ['["x", "a"]', '["x", "b"]']
    assert list(host.requests[0].tools[0].parameters["properties"]) == ["word"]
    progress = [(each.call, each.message, each.total) for each in host.of_type(ToolProgress)]
    assert (progress[:2], host.logs) == ([("call-1", "a", None), ("call-1", "half", 2)], [])


async def test_each_kind_of_failure_becomes_an_observation():
    tools = "\n".join(
        [
            coded("half", "def main(n: int): return 1 / n"),
            coded("slow", "import asyncio\nasync def main(): await asyncio.Event().wait()"),
            coded("quit", "def main(): raise SystemExit(3)"),
        ]
    )
    wanted = [("hlaf", {}), ("half", {"n": "x"}), ("half", "{oops"), ("half", {"n": 0})]
    model = scripted(calls(*wanted, ("quit", "")), "Sorry")

    host = await run(agent(tools), host=model)
    late = await run(agent(tools, tool_timeout_s=0.01), host=scripted(calls(("slow", {})), "Sorry"))

    causes = ["did you mean 'half'", "type integer", "type object", "ZeroDivision", "SystemExit"]
    for seen, cause in zip(observations(host), causes, strict=True):
        assert seen.startswith("Error: ") and cause in seen
    assert observations(late) == ["Error: 'slow' did not finish within 0.01 s"]
    assert host.text == late.text == "Sorry"


async def test_the_last_call_at_the_limit_has_no_tools():
    model = scripted(calls(SUM), calls(("sum", "1 + 1")), calls(SUM, saying="About 5"))

    host = await run(agent(max_iterations=2), host=model)

    assert [len(request.tools) for request in host.requests] == [1, 1, 0]
    assert (host.outputs["stop_reason"], host.text) == ("max_iterations", "About 5")
    assert observations(host) == ["5", "2"]


@pytest.mark.parametrize(
    ("strategy", "move"),
    [("function_calling", calls(SUM)), ("react", 'Action: {"action": "sum", "action_input": "1"}')],
)
async def test_a_model_that_only_asks_for_tools_leaves_no_empty_answer(strategy, move):
    host = await run(agent(max_iterations=1, strategy=strategy), host=scripted(move, move))

    assert host.text == host.outputs["answer"] != ""
    assert host.outputs["stop_reason"] == "max_iterations"


async def test_react_does_without_its_stop_word_if_the_model_takes_none():
    refusal = RunError("no stop", code=NO_STOP)

    host = await run(agent(strategy="react"), host=scripted(refusal, "Final Answer: 5"))

    assert (host.text, ["stop" in each.options for each in host.requests]) == ("5", [True, False])


async def test_cancelling_the_run_stops_its_calls():
    tool = coded("slow", "import asyncio\nasync def main(): await asyncio.Event().wait()")
    host = scripted(calls(("slow", {}), ("slow", {})))
    running = asyncio.create_task(run(agent(tool), host=host))
    while len(host.of_type(ToolStarted)) < 2:
        await asyncio.sleep(0)

    running.cancel()
    await asyncio.wait([running])

    assert [each.status for each in host.of_type(ToolFinished)] == ["cancelled"] * 2


async def test_a_sub_agent_is_a_tool_whose_words_stay_out_of_the_chat():
    tools = """sum: {use: calculator, tool_mode: true}
helper: {use: agent, tool_mode: true, with: {tools: '{{ sum.tools }}'}}"""
    model = scripted(calls(("helper", {"prompt": "Add"})), calls(SUM), "Five", "It says five")

    host = await run(agent(tools), host=model)

    assert (host.text, observations(host)) == ("It says five", ["Five"])
    assert [(each.tool, each.parent) for each in host.of_type(ToolStarted)] == [
        ("helper", None),
        ("sum", "call-1"),
    ]


async def test_a_tool_posts_no_chat_message():
    tool = "tell: {use: reply, tool_mode: true, with: {text: Psst}}"

    host = await run(agent(tool), host=scripted(calls(("tell", {})), "Done"))

    assert (observations(host), [each.text for each in host.stored]) == (["Psst"], ["Done"])
    assert host.text == "Done"


async def test_edits_rename_and_disable_and_names_stay_valid_and_apart():
    tools = "\n".join(
        f"{node}: {{use: calculator, tool_mode: true, tools_metadata: {{{node}: {edit}}}}}"
        for node, edit in {
            "a": "{name: 计算器, description: Adds}",
            "b": "{name: 计算器}",
            "c": "{enabled: false}",
        }.items()
    )

    host = await run(agent(tools), host=scripted("Hi"))

    first, second = host.requests[0].tools
    assert (first.description, second.name) == ("Adds", f"{first.name}_2")
    assert first.name.isascii()


def test_a_required_field_that_nobody_can_fill_is_refused_before_the_run():
    with pytest.raises(BadFlow, match="'items' is required, and a model cannot fill it"):
        flow("nodes: {each: {use: map, tool_mode: true, nodes: {}}}")


async def test_a_model_without_function_calling_is_asked_in_react():
    model = scripted(
        RunError("no tools", code=NO_TOOLS),
        'Thought: add\nAction: {"action": "sum", "action_input": "2+3"}\nObservation: 9',
        "Thought: done\nFinal Answer: It is 5.",
    )

    host = await run(agent(), host=model)

    assert host.tokens == ["It ", "is ", "5."]
    last = host.requests[-1]
    assert (last.tools, last.messages[-1].content) == ([], "Observation: 5")
    assert [each.text for each in host.of_type(Thought)] == ["add", "done"]


async def test_memory_is_cut_to_the_window_and_again_if_the_model_objects():
    history = [
        {"text": f"{n} " + "x" * 300, "sender": ["User", "Machine"][n % 2]} for n in range(40)
    ]
    model = scripted(RunError("too long", code=TOO_LONG), "Hi")

    host = await run(agent(history=history, system="Be kind", context_tokens=4000), host=model)

    first, second = (request.messages for request in host.requests)
    assert 2 < len(second) < len(first) < 20
    for turns in first, second:
        assert [turn.role for turn in turns[:2]] == ["system", "user"]
        assert (turns[-2].content[:2], turns[-1].content) == ("39", "Go")


async def test_a_long_result_is_cut_and_says_so():
    tool = coded("dump", "def main(size: int): return '字' * size")
    model = scripted(calls(("dump", {"size": 50_000}), ("dump", {"size": 3})), "Hi")

    host = await run(agent(tool, context_tokens=4000), host=model)

    long, short = observations(host)
    assert (len(long) < 2000, long.endswith("context window.]"), short) == (True, True, "字字字")


async def test_a_structured_answer_is_checked_and_asked_for_again():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model = scripted(calls(SUM), "It is five", '{"n": "five"}', '```json\n{"n": "5"}\n```')

    host = await run(agent(output_schema=schema), host=model)

    assert (host.outputs["structured"], host.text) == ({"n": 5}, '{"n": 5}')
    assert [request.schema for request in host.requests] == [None, None, schema, schema]
