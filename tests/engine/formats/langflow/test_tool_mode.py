import json

import pytest

from flowpen import formats
from flowpen.events import ToolProgress
from flowpen.formats.library import Added, Library
from tests.support import oracle, releases
from tests.support.agents import calls, observations, scripted
from tests.support.flows import flow_file, run
from tests.support.langflow import agent_with, offered, problems, reply, run_here

ORDERS = """
from lfx.custom import Component
from lfx.io import BoolInput, DictInput, DropdownInput, IntInput, MessageTextInput, Output
from lfx.io import SecretStrInput
from lfx.schema import Data, Message

seen = []


class OrderDesk(Component):
    description = "Takes orders."
    inputs = [
        MessageTextInput(name="item", info="What to order.", tool_mode=True, required=True),
        IntInput(name="count", value=1, tool_mode=True),
        BoolInput(name="gift", tool_mode=True),
        DropdownInput(name="size", options=["S", "L"], value="S", tool_mode=True),
        MessageTextInput(name="notes", is_list=True, value=["dry"], tool_mode=True),
        DictInput(name="basket", value={"items": []}),
        SecretStrInput(name="key"),
    ]
    outputs = [
        Output(name="order", method="place"),
        Output(name="price", method="quote"),
        Output(name="hidden", method="audit", tool_mode=False),
    ]

    def place(self) -> Data:
        self.log(f"Ordering {self.item} with {self.key}")
        seen.append(self.item)
        self.basket["items"].append(self.item)
        return Data(data={"n": self.count, "size": self.size, "in": self.basket["items"]})

    async def quote(self) -> Message:
        type(self).inputs[4].value.append(self.item)
        self.notes.append(self.item)
        await self.send_message(Message(text="Psst"))
        return Message(text=f"{self.notes} {seen}")

    def audit(self) -> Data:
        return Data()
"""

WEATHER = """
from lfx.custom import Component
from lfx.io import MessageTextInput, Output, SecretStrInput
from lfx.schema import Message


class HTTPWeather(Component):
    description = "Knows the weather."
    inputs = [MessageTextInput(name="city", value="Oslo"), SecretStrInput(name="key")]
    outputs = [Output(name="out", method="process")]

    def process(self) -> Message:
        return Message(text=f"Rain in {self.city}")
"""

MAKER = """
from lfx.base.langchain_utilities.model import LCToolComponent
from lfx.field_typing import Tool
from lfx.io import MessageTextInput
from lfx.schema import Data


class Greeter:
    name, description, args = "greet", "Greets.", {"who": {"type": "string"}}

    def __init__(self, owner):
        self.owner = owner

    def invoke(self, arguments):
        self.owner.log("greeting")
        return Data(data={"said": f"{self.owner.word} {arguments['who']}"})


class Maker(LCToolComponent):
    inputs = [MessageTextInput(name="word", value="Hej")]

    def run_model(self) -> Data:
        return Data()

    def build_tool(self) -> Tool:
        return Greeter(self)

    async def _get_tools(self):
        return [Greeter(self)]
"""

USER = """
from lfx.custom import Component
from lfx.io import HandleInput, Output
from lfx.schema import Message


class User(Component):
    inputs = [HandleInput(name="tools", input_types=["Tool"], is_list=True)]
    outputs = [Output(name="out", method="use")]

    def use(self) -> Message:
        (tool,) = self.tools
        return Message(text=f"{tool.name} {tool.invoke({'expression': '6 * 7'})}")
"""


def orders(flow, **values):
    return flow.as_tool(flow.add_custom(ORDERS, **values))


async def called(flow, *wanted, **options):
    return await run_here(flow, "go", host=scripted(calls(*wanted), "Done."), **options)


def rows_of(node):
    return node.field("tools_metadata")["value"]


async def test_tools_are_described_and_answer_as_on_lfx():
    flow = oracle.export()
    desk, sums = orders(flow), flow.as_tool(flow.add("CalculatorComponent"))
    rows_of(desk)[0].update(name="buy", description="Buys it.")
    agent = agent_with(flow, desk, sums, flow.as_tool(flow.add("URLComponent")))
    flow.connect(
        flow.add("OpenAIModel", model_name="gpt-4o"), agent, "model", output="model_output"
    )
    wanted = [("buy", {"item": "tea", "size": "L"}), ("evaluate_expression", {"expression": "1/4"})]

    asked, told = oracle.run(flow, "go", calls=wanted).model_requests
    host = await called(flow, *wanted)

    def essentials(name, description, parameters):
        fields = {
            key: {fact: value for fact, value in field.items() if value not in ("", None)}
            for key, field in parameters["properties"].items()
        }
        return name, description, fields, parameters.get("required", [])

    ours = {
        name: essentials(name, t.description, t.parameters) for name, t in offered(host).items()
    }
    assert ours == {t["function"]["name"]: essentials(**t["function"]) for t in asked["tools"]}
    results = [each["content"] for each in told["messages"] if each["role"] == "tool"]
    assert list(map(json.loads, observations(host))) == list(map(json.loads, results))


async def test_calls_share_no_state_and_post_no_message():
    flow = oracle.export()
    agent_with(flow, orders(flow, key="hush-hush"))
    both = [(tool, {"item": item}) for item in "ab" for tool in ("place", "quote")]
    host = await run_here(flow, "go", host=scripted(calls(*both), calls(*both), "Done."))

    placed = [json.loads(each)["in"] for each in observations(host)[::2]]
    assert placed == [["a"], ["b"]] * 2
    assert observations(host)[1::2] == ["['dry', 'a'] []", "['dry', 'b'] []"] * 2
    assert [message.text for message in host.stored] == ["go", "Done."]
    progress = {event.message for event in host.of_type(ToolProgress)}
    assert progress == {f"Ordering {item} with **********" for item in "ab"}


async def test_saved_values_are_defaults_but_a_variables_is_not_shown():
    flow = oracle.export()
    desk, sums = orders(flow, count=3), flow.as_tool(flow.add("CalculatorComponent"))
    desk.use_variable("size", "SIZE")
    sums.use_variable("expression", "SUM")
    agent_with(flow, desk, sums)
    wanted = ("place", {"item": "a"}), ("evaluate_expression", {})
    host = await called(flow, *wanted, variables={"SIZE": "XXL", "SUM": "700 + 77"})

    assert json.loads(observations(host)[0]) == {"n": 3, "size": "XXL", "in": ["a"]}
    assert offered(host)["place"].parameters["properties"]["count"]["default"] == 3
    assert "777" in observations(host)[1]
    assert not any(text in repr(host.requests[-1].tools) for text in ("XXL", "700"))


async def test_with_no_marked_input_a_model_fills_all_but_secrets():
    flow = oracle.export()
    agent_with(flow, flow.as_tool(flow.add_custom(WEATHER, key="hush")))
    host = await called(flow, ("http_weather", {}), ("http_weather", {"key": "mine"}))

    assert list(offered(host)["http_weather"].parameters["properties"]) == ["city"]
    assert observations(host)[0] == "Rain in Oslo"
    assert "no parameter 'key'" in observations(host)[1]


def test_a_required_input_that_nobody_fills_is_refused():
    flow = oracle.export()
    agent_with(flow, desk := orders(flow))
    desk.field("key").update(required=True, value="")
    assert "'key' is required, and a model cannot fill it" in problems(flow)[desk.id]


def test_a_call_that_a_person_must_approve_is_refused():
    flow = oracle.export()
    agent_with(flow, desk := orders(flow))
    rows_of(desk)[0]["approval_actions"] = ["approve", "reject"]
    assert "approve calls of 'place'" in problems(flow)[desk.id]


@pytest.mark.parametrize("prefix", ["", "None-", "OrderDesk-"])
async def test_rows_of_each_release_rename_describe_and_disable(prefix):
    flow = oracle.export()
    desk, sums = orders(flow), flow.as_tool(flow.add("CalculatorComponent"))
    rows_of(desk)[:] = [
        {"name": "订购", "description": "Mine.", "tags": [f"{prefix}place"]},
        {"name": "quote", "description": "", "tags": [f"{prefix}quote"], "status": False},
    ]
    rows_of(sums)[:] = [
        {"name": "sums", "description": "Adds.", "tags": [f"{prefix}evaluate_expression"]}
    ]
    agent_with(flow, desk, sums)
    tools = offered(await run_here(flow, "go", host=scripted("Done.")))

    assert [tool.description for tool in tools.values()] == ["Mine.", "Adds."]
    assert [name.partition("_")[0] for name in tools] == ["tool", "sums"]


@pytest.mark.parametrize(("kept", "names"), [(1, ["place"]), (0, ["place", "quote"])])
async def test_a_tool_with_no_row_is_given_only_if_none_has_one(kept, names):
    flow = oracle.export()
    agent_with(flow, desk := orders(flow))
    del rows_of(desk)[kept:]
    assert list(offered(await run_here(flow, "go", host=scripted("Done.")))) == names


async def test_an_older_node_gives_its_tool_output():
    flow = oracle.export()
    sums = releases.add_saved(
        flow,
        "1.2",
        "CalculatorToolComponent",
        {"api_build_tool": "build_tool", "api_run_model": "run_model"},
        {"expression": ""},
    )
    agent_with(flow, (sums, "api_build_tool"))
    host = await called(flow, ("calculator", {"expression": "6 * 7"}))
    assert json.loads(observations(host)[0]) == {"result": "42"}

    reply(flow, (sums, "api_run_model"))
    assert "another output in use" in problems(flow)[sums.id]


@pytest.mark.parametrize("output", ["api_build_tool", "component_as_tool"])
async def test_custom_code_gives_tool_objects(output):
    flow = oracle.export()
    maker = flow.add_custom(MAKER)
    maker.body["outputs"].append({"name": "component_as_tool", "method": "to_toolkit", "types": []})
    agent_with(flow, (maker, output))
    host = await called(flow, ("greet", {"who": "Bo"}))

    assert offered(host)["greet"].parameters["required"] == ["who"]
    assert json.loads(observations(host)[0]) == {"said": "Hej Bo"}
    assert [event.message for event in host.of_type(ToolProgress)] == ["greeting"]


async def test_custom_code_calls_the_tools_that_it_is_given():
    flow = oracle.export()
    user = flow.add_custom(USER)
    flow.connect(flow.as_tool(flow.add("CalculatorComponent")), user, "tools")
    reply(flow, user)
    name, _, result = (await run_here(flow)).text.partition(" ")
    assert (name, json.loads(result)) == ("evaluate_expression", {"result": "42"})


async def test_an_operators_component_is_a_tool_in_flowpens_format():
    form = oracle.export().add_custom(ORDERS).body
    added = Added("Desk", "shop", "path", "desk", "digest", "langflow", "OrderDesk", (), form)
    text = """
        nodes:
          desk: {use: Desk, tool_mode: true, with: {size: L}, tools_metadata: {place: {name: buy}}}
          agent: {use: agent, with: {prompt: go, tools: "{{ desk.tools }}"}}
    """
    flow = formats.load(flow_file(text), Library([added])).lower()
    host = await run(flow, host=scripted(calls(("buy", {"item": "tea"})), "Done."))

    assert list(offered(host)) == ["buy", "quote"]
    assert "size" not in offered(host)["buy"].parameters["properties"]
    assert json.loads(observations(host)[0])["size"] == "L"


async def test_an_outputs_name_cannot_call_a_method_that_is_no_tool():
    flow = oracle.export()
    desk = flow.add_custom(ORDERS)
    desk.output("order")["name"] = "tool:audit"
    reply(flow, (desk, "tool:audit"))
    assert "no tool 'audit'" in (await run_here(flow)).error.message
