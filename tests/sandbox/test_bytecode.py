"""A tenant's custom components are compiled once, and no run can tamper with the result."""

from flowpen.flow import Flow, Graph, Node, Ref

COMPONENT = """\
import sys
from lfx.custom import Component

class Sample(Component):
    def work(self):
        {}
"""


def flow_of(*statements):
    """A component for each statement. The flow's result is that of the last."""
    settings = {"methods": {"out": "work"}}
    nodes = [
        Node(f"n{index}", "langflow_component", settings, code=COMPONENT.format(statement))
        for index, statement in enumerate(statements)
    ]
    return Flow(Graph(tuple(nodes), (), {"result": Ref(nodes[-1].id, "out")}))


async def test_an_error_names_its_own_line_however_the_component_was_first_compiled(tenants):
    assert await tenants.result(flow_of("return 1 + 1")) == 2
    alone = await tenants.run(flow_of("return 1 / 0"))
    second = await tenants.run(flow_of("return 1 + 1", "return 1 / 0"))
    for host in (alone, second):
        assert host.error.message.endswith("(line 6: return 1 / 0)")


async def test_a_component_that_cannot_be_compiled_says_why_each_time(tenants):
    for _ in range(2):
        assert "'break' outside loop (line 6" in (await tenants.run(flow_of("break"))).error.message


async def test_a_run_cannot_choose_what_a_later_run_executes(tenants):
    forged = COMPONENT.format("return 'forged'")
    statement = (
        "return self._vertex.context.host.send_bytecode("
        f"[sys.modules['flowpen.compat.loader'].precompile({forged!r})])"
    )
    for _ in range(2):
        assert (await tenants.run(flow_of(statement))).error.code == "protocol_error"


async def test_a_later_run_is_given_the_bytecode_of_its_own_components_and_no_others(tenants):
    given = flow_of("return str(list(sys.modules['flowpen.compat.loader'].precompiled))")
    await tenants.result(flow_of("return 'canary'"))
    for _ in range(2):
        sources = await tenants.result(given)
        assert "precompiled" in sources
        assert "canary" not in sources
