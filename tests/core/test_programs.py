"""Whether a tenant's sandbox has a program that a flow needs."""

from flowpen.errors import Unavailable
from flowpen.flow import Flow, Graph
from flowpen.needs import Need, programs_among
from flowpen_core.errand import NODE
from flowpen_core.prepared import PreparedFlow
from flowpen_core.programs import Programs
from flowpen_core.tenant import Tenant


class Errands:
    def __init__(self):
        self.asked = []

    async def perform(self, tenant, errand):
        self.asked.append(tenant.id)
        if tenant.id == "busy":
            raise Unavailable("the queue is down")
        (node,) = errand.flow.graph.nodes
        return programs_among(node.inputs["values"].fields["names"].value)


async def test_each_tenant_is_asked_once_and_only_a_clear_no_refuses():
    needs = tuple(Need("program", name, NODE) for name in ("sh", "no-such-program"))
    flow, errands = PreparedFlow(Flow(Graph(())), {}, also_needs=needs), Errands()
    programs = Programs(errands)

    first, again, busy = [
        await programs.missing(Tenant(name, name), flow) for name in ("ann", "ann", "busy")
    ]

    assert [(each.code, "no-such-program" in each.message) for each in first] == [
        ("missing_program", True)
    ]
    assert (again, busy) == (first, [])
    assert errands.asked == ["ann", "ann", "busy", "busy"]
