"""Which frozen nodes give an earlier run's result."""

from dataclasses import dataclass, field

import pytest

from flowpen.host import Frozen
from tests.support import oracle
from tests.support.flows import ScriptedHost
from tests.support.langflow import agent_with, coded, connect, fed, load, reply, run_here


@dataclass
class Keeper(ScriptedHost):
    kept: dict = field(default_factory=dict)

    async def call(self, request, on_part):
        if not isinstance(request, Frozen):
            return await super().call(request, on_part)
        if request.result:
            self.kept[request.key] = request.result
        return self.kept.get(request.key, "")


async def test_a_node_of_several_steps_is_reused_until_its_table_changes():
    kept, seen = {}, []
    for word in "a", "a", "b":
        flow = oracle.export()
        node = flow.add("BatchRunComponent", column_name="q")
        fed(flow, node, "df", "table", [{"q": word}]).body["frozen"] = True
        host = await run_here(flow, host=Keeper(kept=kept))
        seen.append((len(host.requests), host.outputs[node.id][0]["q"]))
    assert seen == [(1, "a"), (0, "a"), (1, "b")]


def test_what_belongs_to_a_conversation_always_runs():
    flow = oracle.export()
    agent_with(flow)
    for node in flow.nodes:
        node.body["frozen"] = True
    assert not any(node.frozen for node in load(flow).lower().graph.walk())


@pytest.mark.parametrize(
    ("gives", "reads", "text", "is_kept"),
    [
        ("return Message(text='a')", "self.given.text", "a", True),
        ("return Data(data={'q': 'a'}, text_key='q')", "self.given.get_text()", "a", True),
        ("return {'q': 'a'}", "type(self.given).__name__", "dict", False),
        ("self.update_ctx({'q': 'a'}); return Data()", "self.ctx['q']", "a", False),
    ],
)
async def test_code_after_frozen_code_sees_the_same_in_each_run(gives, reads, text, is_kept):
    flow, kept = oracle.export(), {}
    first, second = coded(flow, gives), coded(flow, f"return Message(text={reads})")
    first.body["frozen"] = True
    connect(flow, first, second, "given")
    said = reply(flow, second)
    for _ in range(2):
        assert (await run_here(flow, host=Keeper(kept=kept))).outputs == {said.id: text}
    assert bool(kept) == is_kept
