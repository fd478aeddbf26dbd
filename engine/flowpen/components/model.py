from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from msgspec import Struct

from flowpen.chat import USER
from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.flow import Node
from flowpen.host import ChatRequest, ModelChoice, Turn
from flowpen.values import plain

_CHOICE_FIELDS = ("model", "provider", "base_url")


class EarlierMessage(Struct):
    text: str
    sender: str = USER


class Model(Component):
    """Asks a language model. The tenant's stored providers hold the address and the key."""

    prompt: Annotated[str, doc("The user's message.")] = ""
    system: Annotated[str, doc("The system message.")] = ""
    history: Annotated[list[EarlierMessage], doc("Earlier messages, as `history` gives them.")] = []
    model: Annotated[str, doc("Empty means the provider's default.", max_length=255)] = ""
    provider: Annotated[str, doc("Selects a stored provider by name.", max_length=255)] = ""
    base_url: Annotated[str, doc("Selects a stored provider by address.", max_length=2000)] = ""
    temperature: Annotated[float | None, doc("Higher is more varied.")] = None
    max_tokens: Annotated[int | None, doc("The longest answer.")] = None
    seed: Annotated[int | None, doc("Makes sampling repeatable, where supported.")] = None
    json_mode: Annotated[bool, doc("Asks for a JSON object.")] = False
    options: Annotated[dict[str, Any], doc("Further fields of the request.")] = {}
    retries: Annotated[int, doc("Further tries when the server is busy.", ge=0)] = 2
    timeout_s: Annotated[float, doc("How long to wait for it; 0 is the default.", ge=0)] = 0

    outputs: ClassVar = {"text": "The answer.", "finish_reason": "Such as `stop` or `length`."}

    @classmethod
    def models(cls, node: Node) -> Iterable[ModelChoice]:
        if node.inputs.keys().isdisjoint(_CHOICE_FIELDS):
            yield ModelChoice(*(node.params.get(name, "") for name in _CHOICE_FIELDS))

    async def run(self, context: Context) -> Outputs:
        pieces: list[str] = []

        def on_text(piece: str) -> None:
            pieces.append(piece)
            context.stream("text", piece)

        request = ChatRequest(
            ModelChoice(str(self.model), str(self.provider), str(self.base_url)),
            self._turns(),
            self._options(),
            self.retries,
            self.timeout_s or None,
        )
        finish_reason = await context.host.call(request, on_text)
        return {"text": "".join(pieces), "finish_reason": finish_reason}

    def _turns(self) -> list[Turn]:
        turns = [Turn("system", str(self.system))] if self.system else []
        for message in self.history:
            turns.append(Turn("user" if message.sender == USER else "assistant", str(message.text)))
        if self.prompt:
            turns.append(Turn("user", str(self.prompt)))
        if not turns:
            raise RunError("there is nothing to send to the model", code="invalid_value")
        return turns

    def _options(self) -> dict[str, Any]:
        named = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens or None,
            "seed": self.seed,
            "response_format": {"type": "json_object"} if self.json_mode else None,
        }
        given = {name: value for name, value in named.items() if value is not None}
        return {**given, **plain(self.options)}
