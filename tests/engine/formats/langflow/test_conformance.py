"""Flows that other people made: each runs to its end, or is refused by name.

FLOWPEN_TEST_FLOWS names a folder, outside the repository, with such exports under `langflow/`.
"""

import os
from pathlib import Path

import pytest

from bench import peers
from flowpen import formats, registry
from flowpen.errors import BadFlow
from flowpen.formats.langflow.known_code import recognise
from flowpen.needs import needs_of
from flowpen.tools.services import WebTool
from tests.support import oracle
from tests.support.flows import ScriptedHost, run

FOLDER = os.environ.get("FLOWPEN_TEST_FLOWS")
PUBLISHED = sorted(Path(FOLDER).glob("langflow/*.json")) if FOLDER else []
STORES = ("retrieve", "add_knowledge", "write_file")
STARTERS = sorted(peers.starter_flow("any").parent.glob("*.json"))


def published(name):
    if not FOLDER:
        pytest.skip("FLOWPEN_TEST_FLOWS does not name a folder of flows")
    return formats.load((Path(FOLDER) / "langflow" / name).read_bytes()).lower()


async def model(request, write):
    write('{"objects": []}' if "this schema" in request.messages[0].content else "An answer.")
    return "stop"


def reaches_out(node):
    steps = node.body.nodes if node.body else [node]
    return not node.tool_mode and any(
        issubclass(registry.load(each.component), WebTool) or each.component in STORES
        for each in steps
    )


@pytest.mark.parametrize("path", PUBLISHED + STARTERS, ids=lambda path: path.stem)
async def test_it_runs_or_is_refused_by_name(path):
    source = formats.load(path.read_bytes())
    try:
        flow = source.lower()
    except BadFlow as refusal:
        named = {problem.node for problem in refusal.problems}
        assert named <= {node.id for node in source.nodes}
        assert named >= {node.id for node in source.nodes if node.runs_as == "unsupported"}
        assert all(problem.code.startswith("unsupported_") for problem in refusal.problems) or any(
            problem.code == "invalid_code" for problem in refusal.problems
        ), refusal
        return
    # Other people's code runs only in a sandbox, and these tests have no web or stores.
    if not flow.graph.has_code() and not any(map(reaches_out, flow.graph.nodes)):
        needs = needs_of(flow, frozenset())
        variables = {need.name: "value" for need in needs if need.kind == "variable"}
        text, host = "hello" if flow.inputs else None, ScriptedHost(model)
        files = {spec.name: "data:,Some text." for spec in flow.attachments}
        assert (await run(flow, text, inputs=files, variables=variables, host=host)).outputs


def test_the_table_knows_every_component_of_the_installed_lfx():
    oracle.require()
    (index,) = peers.LFX.folder.glob("lib/*/site-packages/lfx/_assets/component_index.json")
    groups = (group for _, group in formats.parse(index.read_bytes())["entries"])
    sources = {
        name: body["template"]["code"]["value"] for group in groups for name, body in group.items()
    }
    assert len(sources) > 100
    assert [name for name, code in sources.items() if not recognise(code)] == []


async def test_a_chatbot_of_1_0_remembers_the_first_turn():
    flow = published("memory_chatbot.json")
    first = await run(flow, "I am Ann")
    second = await run(flow, "Who am I?", host=ScriptedHost(history=first.stored))
    assert first.requests[-1].messages[-1].content.count("I am Ann") == 1
    assert second.requests[-1].messages[-1].content.startswith("User: I am Ann\nAI: ")
