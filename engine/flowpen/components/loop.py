from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.flow import Fields, Node


class Loop(Component):
    """Repeats its body until the body's output `until` is true, or its output `while` is not.

    Inside, this node gives `index` (from 0), `rounds` (from 1) and each value of `state`. An output
    of the body that is named like a value of `state` replaces it for the next round. Afterwards
    this node gives the state, the last round's other outputs, and `rounds`.
    """

    state: Annotated[dict[str, Any], doc("The values that the first round starts with.")] = {}
    carry: Annotated[list[str], doc("Outputs of the body that join the state once given.")] = []
    max_rounds: Annotated[int, doc("The most rounds.", ge=1, le=100_000)] = 100
    on_limit: Annotated[
        Literal["fail", "stop"], doc("What happens when `max_rounds` have not met the condition.")
    ] = "fail"

    has_body: ClassVar = True
    routes: ClassVar = True

    @classmethod
    def output_names(cls, node: Node) -> Collection[str] | None:
        state = _state_names(node)
        return None if state is None or not node.body else [*state, *node.body.outputs, "rounds"]

    @classmethod
    def round_names(cls, node: Node) -> Collection[str] | None:
        state = _state_names(node)
        return None if state is None else [*state, *node.params.get("carry", ()), "index", "rounds"]

    async def run(self, context: Context) -> Outputs:
        declared = context.node.body.outputs if context.node.body else {}
        state = self.state
        for index in range(self.max_rounds):
            values = {**state, "index": index, "rounds": index + 1}
            given = await context.run_body(index, values)
            state = state | {name: given[name] for name in (*state, *self.carry) if name in given}
            if given.get("until") or ("while" in declared and not given.get("while")):
                break
        else:
            if self.on_limit == "fail" and ("until" in declared or "while" in declared):
                message = f"its condition was not met in {self.max_rounds:,} rounds (max_rounds)"
                raise RunError(message, code="loop_limit")
        return {**given, **state, "rounds": index + 1}


def _state_names(node: Node) -> Collection[str] | None:
    binding = node.inputs.get("state")
    if binding is None:
        return list(node.params.get("state", ()))
    return binding.fields if isinstance(binding, Fields) else None
