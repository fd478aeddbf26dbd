from functools import partial
from typing import Annotated, ClassVar

from flowpen.asking import Asker, EarlierMessage, ask
from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.llm import Turn


class Model(Asker):
    """Asks a language model. The tenant's stored providers hold the address and the key."""

    prompt: Annotated[str, doc("The user's message.", tool=True)] = ""
    system: Annotated[str, doc("The system message.")] = ""
    history: Annotated[list[EarlierMessage], doc("Earlier messages, as `history` gives them.")] = []
    json_mode: Annotated[bool, doc("Asks for a JSON object.")] = False

    outputs: ClassVar = {"text": "The answer.", "finish_reason": "Such as `stop` or `length`."}
    tool_outputs: ClassVar = ("text",)

    async def run(self, context: Context) -> Outputs:
        form = {"type": "json_object"} if self.json_mode else None
        request = self.request(self._turns(), response_format=form)
        text, answer = await ask(context, request, partial(context.stream, "text"))
        return {"text": text, "finish_reason": answer.finish_reason}

    def _turns(self) -> list[Turn]:
        turns = [Turn("system", str(self.system))] if self.system else []
        turns += [message.as_turn() for message in self.history]
        if self.prompt:
            turns.append(Turn("user", str(self.prompt)))
        if not turns:
            raise RunError("there is nothing to send to the model", code="invalid_value")
        return turns
