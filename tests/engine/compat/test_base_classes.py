"""Components that derive from Langflow's base classes give what they give on the real lfx."""

import pytest

from flowpen import formats
from tests.engine.compat.nodes import custom, run, source
from tests.support import flows, oracle

MODEL = """
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langflow.base.models.model import LCModelComponent
from langflow.field_typing import LanguageModel


class Parrot(BaseChatModel):
    @property
    def _llm_type(self):
        return "parrot"

    def _words(self, messages):
        if messages[-1].text == "fail":
            raise KeyError("no such model")
        return [f"{each.type}: {each.text}. " for each in messages]

    def _generate(self, messages, *more, **options):
        blocks = [{"type": "text", "text": each} for each in self._words(messages)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(blocks))])

    def _stream(self, messages, *more, **options):
        for each in self._words(messages):
            yield ChatGenerationChunk(message=AIMessageChunk(each))


class ParrotModel(LCModelComponent):
    inputs = [*LCModelComponent.get_base_inputs()]

    def build_model(self) -> LanguageModel:
        return Parrot()

    def _get_exception_message(self, error):
        return f"The parrot says {error}"
"""
STORE = """
from langchain_core.vectorstores import InMemoryVectorStore
from lfx.base.vectorstores.model import LCVectorStoreComponent, check_cached_vector_store


class Letters(Embeddings):
    def embed_query(self, text):
        return [text.count(letter) + 0.1 for letter in "aeiou"]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Store(LCVectorStoreComponent):
    inputs = [
        *LCVectorStoreComponent.inputs,
        StrInput(name="search_type", value="Similarity"),
        IntInput(name="number_of_results", value=2),
    ]
    builds = 0

    @check_cached_vector_store
    def build_vector_store(self):
        self.builds += 1
        store = InMemoryVectorStore(Letters())
        rows = [row + Data(builds=self.builds) for row in self._prepare_ingest_data()]
        store.add_documents([row.to_lc_document() for row in rows])
        return store
"""
SPLITTER = """
from langchain.text_splitter import CharacterTextSplitter
from lfx.base.textsplitters.model import LCTextSplitterComponent


class Splitter(LCTextSplitterComponent):
    inputs = [StrInput(name="text")]

    def get_data_input(self):
        return [Data(text=self.text, page=1), Document(page_content="ooo", metadata={"page": 2})]

    def build_text_splitter(self):
        return CharacterTextSplitter(separator=" ", chunk_size=3, chunk_overlap=0)
"""


def chat_with_parrot(**values):
    export = oracle.export()
    question, reply = export.add("ChatInput"), export.add("ChatOutput")
    model = export.add_custom(MODEL, **values)
    export.connect(question, model, "input_value")
    export.connect(model, reply, "input_value")
    return export, formats.load(export.to_bytes()).lower()


@pytest.mark.parametrize("values", [{}, {"system_message": "Be brief"}, {"stream": True}], ids=str)
async def test_a_model_component_answers_as_on_lfx(langchain, values):
    export, flow = chat_with_parrot(**values)

    assert (await flows.run(flow, "Hello")).text == oracle.run(export, "Hello").text


async def test_a_model_that_streams_gives_each_piece_to_the_reply(langchain):
    _, flow = chat_with_parrot(system_message="Be brief", stream=True)

    assert (await flows.run(flow, "Hi")).tokens == ["system: Be brief. ", "human: Hi. "]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_model_component_words_its_own_errors(langchain, stream):
    _, flow = chat_with_parrot(stream=stream)

    assert "The parrot says 'no such model'" in (await flows.run(flow, "fail")).error.message


async def test_split_documents_are_stored_once_and_found_as_on_lfx(langchain):
    export = oracle.export()
    splitter = export.add_custom(SPLITTER, text="aaa eee aae iii")
    store = export.add_custom(STORE, search_query="a")
    export.connect(splitter, store, "ingest_data")
    source = formats.load(export.to_bytes())

    ours, theirs = (await flows.run(source.lower())).outputs, oracle.run(export).values[store.id]

    assert {node.runs_as for node in source.nodes} == {"custom"}
    assert [row["text"] for row in ours[f"{store.id}.dataframe"]] == ["aaa", "aae"]
    for name in "search_results", "dataframe":
        assert ours[f"{store.id}.{name}"] == theirs[name]["value"]


async def test_names_that_left_langchain_are_found_beside_those_that_stayed(langchain):
    body = """
        def out(self):
            from langchain.tools import StructuredTool, tool
            return [StructuredTool.__name__, tool.__name__]
    """

    assert (await run(custom("a", source(body)))).outputs["a.out"] == ["StructuredTool", "tool"]


async def test_a_name_from_langchain_that_is_not_installed_names_the_package():
    host = await run(custom("a", source("def out(self): return Document('a')")))

    assert (host.error.code, "langchain-core" in host.error.message) == ("missing_package", True)


async def test_nodes_share_a_cache_for_one_run():
    code = """
        from lfx.custom.custom_component.component_with_cache import ComponentWithCache
        from lfx.services.cache.utils import CacheMiss

        class Counter(ComponentWithCache):
            outputs = [Output(name="out", method="out")]

            def out(self):
                seen = self._shared_component_cache.get("seen")
                self._shared_component_cache.set("seen", 1 if isinstance(seen, CacheMiss) else 2)
                return self._shared_component_cache.get("seen")
    """
    for _ in range(2):
        assert sorted((await run(custom("a", code), custom("b", code))).outputs.values()) == [1, 2]


async def test_an_edited_built_in_reads_its_file_with_no_lfx():
    export = oracle.export()
    node = export.add("CSVtoData")
    node.set(code=node.field("code")["value"] + "\n# Edited.\nEDITED = True\n")
    source = formats.load(export.to_bytes())
    given = {f"{node.id}.csv_file": {"name": "a.csv", "data": "YSxiDQoxLDINCg=="}}

    host = await flows.run(source.lower(), inputs=given)

    assert source.nodes[0].runs_as == "custom"
    assert host.outputs == {node.id: [{"a": "1", "b": "2"}]}


async def test_a_tool_component_need_not_write_both_of_its_methods():
    code = """
        from langflow.base.langchain_utilities.model import LCToolComponent

        class Lookup(LCToolComponent):
            def run_model(self):
                return Data(found=1)
    """
    methods = {"api_run_model": "run_model", "api_build_tool": "build_tool"}

    host = await run(custom("a", code, methods))

    assert host.outputs == {"a.api_run_model": {"found": 1}, "a.api_build_tool": None}
