from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Struct

from flowpen.asking import Asker, EarlierMessage, ask, usage_of
from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.files import File
from flowpen.llm import Turn
from flowpen.rendering import render
from flowpen.structured import ask_for_object


class RoleMessage(Struct, forbid_unknown_fields=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Model(Asker):
    """Asks a language model. The tenant's stored providers hold the address and the key."""

    prompt: Annotated[str, doc("The user's message. It comes last.", tool=True)] = ""
    system: Annotated[str, doc("The system message. It comes first.")] = ""
    messages: Annotated[
        list[RoleMessage], doc("Messages, each with a `role` and a `content`, before `history`.")
    ] = []
    history: Annotated[list[EarlierMessage], doc("Earlier messages, as `history` gives them.")] = []
    images: Annotated[
        list[File] | File | None,
        doc("Images for the user's last message. A document adds its text."),
    ] = None
    json_mode: Annotated[bool, doc("Asks for a JSON object.")] = False
    output_schema: Annotated[
        dict[str, Any], doc("The JSON Schema of an object to answer with.")
    ] = {}

    outputs: ClassVar = {
        "text": "The answer.",
        "structured": "With `output_schema`, the object. `text` is then its JSON.",
        "reasoning": "The model's thoughts, if its server gives them apart from the answer.",
        "finish_reason": "Such as `stop` or `length`.",
        "usage": "Its own `input_tokens`, `output_tokens` and `total_tokens`.",
    }
    tool_outputs: ClassVar = ("text",)

    async def run(self, context: Context) -> Outputs:
        if self.output_schema:
            request = self.request(self._turns())
            structured, answers = await ask_for_object(context, request, self.output_schema)
            text = render(structured)
        else:
            form = {"type": "json_object"} if self.json_mode else None
            request = self.request(self._turns(), response_format=form)
            text, answer = await ask(context, request, partial(context.stream, "text"))
            structured, answers = None, [answer]
        return {
            "text": text,
            "structured": structured,
            "reasoning": answers[-1].reasoning,
            "finish_reason": answers[-1].finish_reason,
            "usage": usage_of(answers),
        }

    def _turns(self) -> list[Turn]:
        """An empty message of the author's is left out, because some providers refuse one."""
        turns = [Turn("system", str(self.system))] if self.system else []
        turns += [Turn(each.role, str(each.content)) for each in self.messages if each.content]
        turns += [message.as_turn() for message in self.history]
        if self.prompt:
            turns.append(Turn("user", str(self.prompt)))
        if self.images:
            if not turns or turns[-1].role != "user":
                turns.append(Turn("user", ""))
            turns[-1].images = self.images if isinstance(self.images, list) else [self.images]
        if not turns:
            raise RunError("there is nothing to send to the model", code="invalid_value")
        return turns
