"""What the importer makes of nodes that need lfx. Nothing here runs them."""

import json

import pytest

from bench.peers import LFX
from flowpen import formats
from flowpen.errors import BadTweak
from flowpen.formats.langflow.known_code import TABLE
from flowpen.on_lfx import builtins
from flowpen.on_lfx.finding import components_in
from flowpen_core.prepared import PreparedFlow
from tests.support import oracle, releases
from tests.support.flows import flow_file
from tests.support.langflow import connect, load, problems, reply


def needs(flow):
    return {(each.kind, each.name, each.enters_code) for each in PreparedFlow.of(load(flow)).needs}


def test_a_built_in_leaves_its_code_behind_and_lists_the_secrets_that_enter_it():
    flow = oracle.export()
    node = flow.add("JSONCleaner", id="cleaner")
    node.use_variable("json_str", "TOKEN")
    reply(flow, node)
    source = load(flow)
    assert {each.id: each.runs_as for each in source.nodes}["cleaner"] == "lfx"
    assert not PreparedFlow.of(source).code
    assert "def clean_json" not in repr(source.lower())
    assert needs(flow) == {("lfx", "lfx", False), ("variable", "TOKEN", True)}


def test_a_selected_model_is_a_need_and_its_key_is_never_read():
    flow = oracle.export()
    agent = flow.add("OpenAIToolsAgent")
    agent.set(model=[{"name": "gpt-4o", "provider": "OpenAI"}])
    agent.use_variable("api_key", "OPENAI_API_KEY")
    reply(flow, agent)
    assert needs(flow) == {("lfx", "lfx", False), ("model", "gpt-4o", False)}


def test_a_built_in_that_executes_a_field_is_custom_code_that_no_tweak_changes():
    flow = oracle.export()
    reply(flow, flow.add("PythonFunction", id="function"))
    assert [use.node for use in PreparedFlow.of(load(flow)).code] == ["function"]
    with pytest.raises(BadTweak):
        load(flow).lower({"function": {"function_code": "def f(): ..."}})

    ours = formats.load(
        flow_file("nodes: {it: {use: lfx, with: {entry: PythonFunctionComponent}}}")
    )
    assert [use.node for use in PreparedFlow.of(ours).code] == ["it"]
    for tweak in {"entry": "JSONCleaner"}, {"values": {"function_code": "def f(): ..."}}:
        with pytest.raises(BadTweak):
            ours.lower({"it": tweak})


def test_a_native_node_follows_an_object_that_only_lfx_has():
    flow = oracle.export()
    memory = flow.add("Memory", id="memory")
    assert load(flow).nodes[0].runs_as == "native"
    source = flow.add("LangChainFakeEmbeddings")
    source.output()["types"] = ["Memory"]
    connect(flow, source, memory, "memory")
    assert load(flow).nodes[0].runs_as == "lfx"


def test_a_built_in_that_needs_langflows_server_is_refused_by_name():
    flow = oracle.export()
    flow.add("ScheduleTrigger", id="clock")
    assert "ScheduleTriggerComponent needs Langflow's server" in problems(flow)["clock"]


def test_all_that_lfx_itself_takes_for_code_counts_as_code():
    oracle.require()
    (site,) = LFX.folder.glob("lib/*/site-packages")
    theirs = (site / "lfx/utils/flow_validation.py").read_text()
    listed = theirs.partition("CODE_EXECUTION_COMPONENT_TYPES: frozenset")[2].partition("}")[0]
    index = json.loads((site / "lfx/_assets/component_index.json").read_bytes())
    found = {
        body["metadata"]["module"].rpartition(".")[2]
        for _, group in index["entries"]
        for name, body in group.items()
        if f'"{name}"' in listed
    }
    assert len(found) > 3 and found <= builtins.RUN_CODE
    known = {line.partition(" ")[0] for line in TABLE.read_text().splitlines()}
    assert known >= builtins.RUN_CODE | builtins.NEED_SERVER


def test_a_field_of_an_older_release_goes_by_its_new_name_only_where_the_old_one_is_gone():
    assert builtins.todays_field("search_input", {"search_query"}) == "search_query"
    assert builtins.todays_field("url", {"url", "base_url"}) == "url"
    assert builtins.todays_field("url", {"path"}) == "url"


def test_a_component_needs_what_its_package_and_its_bases_import(tmp_path):
    files = {
        "lfx_shop/components/__init__.py": "from .other import Other",
        "lfx_shop/components/other.py": "import markdown",
        "lfx_shop/components/till.py": "from ..base import Base\nclass Till(BaseComponent):\n"
        "    def ring(self):\n        import bells",
        "lfx_shop/base.py": "import shop_sdk.client",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    ((name, place, required),) = components_in(tmp_path)
    assert (name, place.module, place.imports) == ("Till", "lfx_shop.components.till", ("bells",))
    assert required == {"lfx_shop", "markdown", "shop_sdk"}


@pytest.mark.parametrize(
    ("class_name", "values", "is_filled", "refused"),
    [
        ("FaissVectorStoreComponent", {"search_query": "a", "persist_directory": "x"}, True, None),
        ("FaissVectorStoreComponent", {"search_query": "a"}, False, "ingest_data"),
        ("FaissVectorStoreComponent", {"search_query": ""}, True, "ingest_data"),
        ("QdrantVectorStoreComponent", {"path": "./qdrant"}, True, "path"),
        ("MilvusVectorStoreComponent", {"uri": "milvus.db"}, True, "uri"),
        ("MilvusVectorStoreComponent", {"uri": "https://milvus.example"}, True, None),
    ],
)
def test_a_store_that_counts_on_a_disk_is_refused(class_name, values, is_filled, refused):
    flow, outputs = oracle.export(), {"search_results": "search_documents"}
    store = releases.add_saved(flow, "1.9", class_name, outputs, values | {"ingest_data": []})
    if is_filled:
        flow.connect(flow.add("TextInput"), store, "ingest_data")
    if refused:
        assert f"the field '{refused}'" in problems(flow)[store.id]
    else:
        load(flow).lower()


def test_a_stores_folder_is_refused_when_a_variable_names_it():
    flow, outputs = oracle.export(), {"search_results": "search_documents"}
    values = {"path": "", "ingest_data": []}
    store = releases.add_saved(flow, "1.9", "QdrantVectorStoreComponent", outputs, values)
    store.use_variable("path", "FOLDER")
    assert "the field 'path' is given a place on disk" in problems(flow)[store.id]
