from functools import partial
from typing import Annotated, Any, ClassVar

from flowpen.agents.loop import AgentLoop, StrategyName
from flowpen.agents.memory import Memory
from flowpen.asking import Asker, EarlierMessage, usage_of
from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.files import File
from flowpen.llm import Turn
from flowpen.rendering import render
from flowpen.structured import ask_for_object, asking_for, read_object
from flowpen.tools.tool import tools_in

_ANSWER_TOKENS = 4_096
_AS_JSON = "Now write that answer as the JSON object."


class Agent(Asker):
    """Works on a task with a language model and tools, until it can answer."""

    prompt: Annotated[str, doc("The task or question.", tool=True)] = ""
    system: Annotated[str, doc("The system message.")] = ""
    history: Annotated[list[EarlierMessage], doc("Earlier messages, as `history` gives them.")] = []
    images: Annotated[list[File], doc("Images for the prompt. A document adds its text.")] = []
    tools: Annotated[Any, doc("The `tools` of nodes in tool mode and of toolsets.")] = None
    strategy: Annotated[
        StrategyName, doc("`auto` turns to ReAct if the model cannot call functions.")
    ] = "auto"
    max_iterations: Annotated[int, doc("The most steps that may call tools.", ge=0, le=1000)] = 15
    tool_timeout_s: Annotated[float, doc("The time limit of a call; 0 is none.", ge=0)] = 300
    context_tokens: Annotated[int, doc("The model's context window.", ge=256)] = 128_000
    show_images: Annotated[bool, doc("Lets the model see the images that tools give.")] = False
    output_schema: Annotated[
        dict[str, Any], doc("The JSON Schema of an object to answer with.")
    ] = {}

    outputs: ClassVar = {
        "text": "All that the model said to the user, as it streams. It ends with the answer.",
        "answer": "The answer alone, without any words that came before tool calls.",
        "structured": "With `output_schema`, the object. `text` and `answer` are then its JSON.",
        "stop_reason": "`answered`, `max_iterations`, `length` or `content_filter`.",
        "steps": "Each step's `thought`, and its `calls` with their results.",
        "files": "The images and other files that tools gave.",
        "usage": "Its own `input_tokens`, `output_tokens` and `total_tokens`.",
    }
    tool_outputs: ClassVar = ("answer",)
    libraries: ClassVar = ("flowpen.agents.warm_up",)

    async def run(self, context: Context) -> Outputs:
        reserved = min(self.max_tokens or _ANSWER_TOKENS, self.context_tokens // 2)
        loop = AgentLoop(
            context,
            self.request,
            self._memory(),
            list(tools_in(self.tools)),
            self.strategy,
            self.context_tokens - reserved,
            self.tool_timeout_s,
            self.show_images,
            (lambda piece: None) if self.output_schema else partial(context.stream, "text"),
        )
        structured = None
        if self.output_schema:
            structured, stop_reason = await self._structured(context, loop)
            text = answer = render(structured)
        else:
            answer, stop_reason = await loop.run(self.max_iterations)
            text = "".join(loop.said)
        return {
            "text": text,
            "answer": answer,
            "structured": structured,
            "stop_reason": stop_reason,
            "steps": loop.steps,
            "files": loop.files,
            "usage": usage_of(loop.answers),
        }

    def _memory(self) -> Memory:
        memory = Memory(
            [Turn("system", str(self.system))] if self.system else [],
            [message.as_turn() for message in self.history],
            [Turn("user", str(self.prompt), self.images)] if self.prompt or self.images else [],
        )
        if not (memory.system or memory.history or memory.task):
            raise RunError("there is nothing to send to the model", code="invalid_value")
        return memory

    async def _structured(self, context: Context, loop: AgentLoop) -> tuple[Any, str]:
        """A schema in the request would keep many models from calling tools, so it comes last."""
        memory, stop_reason = loop.memory, "answered"
        if loop.tools:
            own_system, memory.system = memory.system, asking_for(memory.system, self.output_schema)
            answer, stop_reason = await loop.run(self.max_iterations)
            try:
                return read_object(answer, self.output_schema), stop_reason
            except RunError:
                memory.system = own_system
                memory.steps = [Turn("assistant", answer or "(nothing)"), Turn("user", _AS_JSON)]
        request = self.request(memory.within(loop.room))
        structured, answers = await ask_for_object(context, request, self.output_schema)
        loop.answers += answers
        return structured, stop_reason
