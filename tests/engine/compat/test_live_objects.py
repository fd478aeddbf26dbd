"""Models, tools and files pass between native nodes and custom components."""

import base64

import pytest

from flowpen import formats
from flowpen.agents.memory import tokens_in
from flowpen.llm import Answer, ToolCall
from flowpen.needs import needs_of
from tests.engine.compat.nodes import HEAD, source
from tests.engine.compat.test_base_classes import MODEL
from tests.support import flows, oracle, releases

TAKES_MODEL = "HandleInput(name='llm', input_types=['LanguageModel'])"


def replying(body, inputs, head="", **values):
    """A chat whose reply is the output of one component."""
    export = oracle.export()
    node = export.add_custom(source(body, inputs, f"{HEAD}{head}\n"), **values)
    export.connect(node, export.add("ChatOutput"), "input_value")
    return export, node


def lowered(export):
    return formats.load(export.to_bytes()).lower()


def lend_model(export, node, field="llm", **values):
    model = export.add("OpenAIModel", **values)
    export.connect(model, node, field, output="model_output")


def as_file(name, content):
    return {"name": name, "data": base64.b64encode(content).decode()}


@pytest.mark.parametrize(
    "body",
    [
        "def out(self) -> Message: return Message(text=self.llm.invoke('Say hi').content)",
        "async def out(self) -> Message: return Message(text=self.llm.invoke('Say hi').content)",
        """
        async def out(self) -> Message:
            chain = PromptTemplate.from_template("Say {what}") | self.llm
            return Message(text=(await chain.ainvoke({"what": "hi"})).content)
        """,
    ],
    ids=["plain", "blocking", "chain"],
)
async def test_a_component_asks_the_model_of_a_native_node_through_the_broker(langchain, body):
    export, node = replying(body, [TAKES_MODEL])
    lend_model(export, node, model_name="gpt-4.1", temperature=0.3)

    host = await flows.run(flow := lowered(export))

    (request,) = host.requests
    assert (request.model.name, request.options["temperature"]) == ("gpt-4.1", 0.3)
    assert host.text == "Say hi "
    needs = {(need.kind, need.name) for need in needs_of(flow, ())}
    assert ("package", "langchain_core") in needs
    assert {kind for kind, _ in needs} == {"package", "model"}


async def test_a_chain_can_count_a_models_tokens_with_no_tokenizer(langchain):
    body = "def out(self) -> Message: return Message(text=str(self.llm.get_num_tokens('a' * 41)))"
    export, node = replying(body, [TAKES_MODEL])
    lend_model(export, node)

    assert (await flows.run(lowered(export))).text == str(tokens_in("a" * 41))


async def test_a_list_input_gets_each_model_that_is_connected(langchain):
    body = "def out(self) -> Message: return Message(text=str([m.model_name for m in self.llm]))"
    export, node = replying(body, [TAKES_MODEL.replace(")", ", is_list=True)")])
    for name in "gpt-4.1", "gpt-4o":
        lend_model(export, node, model_name=name)

    assert (await flows.run(lowered(export))).text == "['gpt-4.1', 'gpt-4o']"


async def test_a_model_that_is_selected_by_name_takes_the_settings_of_the_code(langchain):
    body = """
        def out(self) -> Message:
            llm = get_llm(model=self.model, user_id=self.user_id, temperature=0.5)
            return Message(text=llm.invoke("Hi").content)
    """
    head = "from lfx.base.models.unified_models import get_llm\nfrom lfx.io import ModelInput"
    choice = [{"name": "claude-x", "provider": "Anthropic"}]
    export, _ = replying(body, ["ModelInput(name='model')"], head, model=choice)

    (request,) = (await flows.run(lowered(export))).requests

    assert (request.model.name, request.model.provider) == ("claude-x", "Anthropic")
    assert request.options == {"temperature": 0.5}


async def test_a_native_agent_asks_the_model_of_a_component(langchain):
    export = oracle.export()
    no_tools = {"add_current_date_tool": False, "add_calculator_tool": False}
    question = export.add("ChatInput")
    agent = export.add("Agent", system_prompt="Be brief", **no_tools)
    export.connect(export.add_custom(MODEL), agent, "model", output="model_output")
    export.connect(question, agent, "input_value")
    export.connect(agent, export.add("ChatOutput"), "input_value")

    host = await flows.run(lowered(export), "Hello")

    assert host.error is None
    assert host.text.startswith("system: Be brief")
    assert host.text.endswith("human: Hello. ")


async def test_code_that_uses_langchain_can_hand_it_a_native_tool(langchain):
    body = """
        def out(self) -> Message:
            (tool,) = self.tools
            (call,) = self.llm.bind_tools(self.tools).invoke("Add them").tool_calls
            return Message(text=f"{isinstance(tool, BaseTool)} {tool.invoke(call).content}")
    """
    tools = "HandleInput(name='tools', input_types=['Tool'], is_list=True)"
    export, node = replying(body, [TAKES_MODEL, tools])
    lend_model(export, node)
    export.connect(export.as_tool(export.add("CalculatorComponent")), node, "tools")

    async def model(request, write):
        return Answer(calls=[ToolCall("1", request.tools[0].name, '{"expression": "2+3"}')])

    host = await flows.run(lowered(export), host=flows.ScriptedHost(model))

    assert host.text.startswith("True ")
    assert "5" in host.text


@pytest.mark.parametrize("is_list", [False, True])
async def test_a_file_input_gets_the_path_of_a_copy_in_the_runs_own_folder(is_list):
    body = f"""
        def out(self) -> Message:
            path = Path(self.resolve_path(self.sheet{"[0]" * is_list}))
            return Message(text=f"{{path.name}}: {{path.read_text()}}")
    """
    field = f"FileInput(name='sheet', file_types=['csv'], is_list={is_list})"
    export, node = replying(body, [field], "from pathlib import Path")
    given = {f"{node.id}.sheet": as_file("../../a.csv", b"x,y")}

    assert (await flows.run(lowered(export), inputs=given)).text == "a.csv: x,y"


async def test_an_input_for_one_file_refuses_two():
    field = "FileInput(name='sheet', file_types=['csv'])"
    export, node = replying("def out(self) -> Message: pass", [field])
    given = {f"{node.id}.sheet": [as_file("a.csv", b""), as_file("b.csv", b"")]}

    host = await flows.run(lowered(export), inputs=given)

    assert "the input 'sheet' takes one file, and was given 2" in host.error.message


async def test_a_message_brings_the_files_that_the_caller_attached():
    body = "def out(self) -> Message: return Message(text=Path(*self.said.files).read_text())"
    export, node = replying(body, ["MessageInput(name='said')"], "from pathlib import Path")
    export.connect(question := export.add("ChatInput"), node, "said")
    given = {f"{question.id}.files": as_file("note.txt", b"A note")}

    assert (await flows.run(lowered(export), "Read it", inputs=given)).text == "A note"


def test_chroma_stays_native_when_a_component_gives_it_embeddings():
    export = oracle.export()
    maker = export.add_custom(source("def out(self) -> Embeddings: pass"))
    outputs, values = {"search_results": "search_documents"}, {"embedding": ""}
    store = releases.add_saved(export, "1.6", "ChromaVectorStoreComponent", outputs, values)
    export.connect(maker, store, "embedding")

    assert [node.runs_as for node in formats.load(export.to_bytes()).nodes] == ["custom", "native"]
