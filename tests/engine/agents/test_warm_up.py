from flowpen.agents.warm_up import SAMPLE_JOB, answer
from flowpen.events import ToolFinished
from flowpen.scheduler import execute
from tests.support.flows import ScriptedHost


class Broker(ScriptedHost):
    async def call(self, request, on_part):
        return answer(request, on_part)


async def test_the_sample_is_a_whole_turn():
    outcome = await execute(SAMPLE_JOB, host := Broker())

    assert (outcome.error, outcome.outputs) == (None, {"said": "up"})
    assert [event.result for event in host.of_type(ToolFinished)] == ["2"]
