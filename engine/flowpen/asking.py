"""What the components that ask a language model have in common."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from flowpen.chat import USER
from flowpen.component import Component, Context, doc
from flowpen.flow import Node
from flowpen.llm import Answer, ChatRequest, ModelChoice, Turn
from flowpen.needs import Need, model_need
from flowpen.values import plain

_CHOICE_FIELDS = ("model", "provider", "base_url")


class EarlierMessage(Struct):
    text: str
    sender: str = USER

    def as_turn(self) -> Turn:
        return Turn("user" if self.sender == USER else "assistant", str(self.text))


class Asker(Component):
    model: Annotated[str, doc("Empty means the provider's default.", max_length=255)] = ""
    provider: Annotated[str, doc("Selects a stored provider by name.", max_length=255)] = ""
    base_url: Annotated[str, doc("Selects a stored provider by address.", max_length=2000)] = ""
    temperature: Annotated[float | None, doc("Higher is more varied.")] = None
    max_tokens: Annotated[int | None, doc("The longest answer.")] = None
    seed: Annotated[int | None, doc("Makes sampling repeatable, where supported.")] = None
    options: Annotated[dict[str, Any], doc("Further fields of the request.")] = {}
    retries: Annotated[int, doc("Further tries when the server is busy.", ge=0)] = 2
    timeout_s: Annotated[float, doc("How long to wait for it; 0 is the default.", ge=0)] = 0

    @classmethod
    def needs(cls, node: Node) -> Iterable[Need]:
        if node.inputs.keys().isdisjoint(_CHOICE_FIELDS):
            choice = ModelChoice(*(node.params.get(name, "") for name in _CHOICE_FIELDS))
            yield model_need(choice, node.id)

    def request(self, turns: list[Turn], **options: Any) -> ChatRequest:
        """The node's own options outrank those given here."""
        named = {"temperature": self.temperature, "max_tokens": self.max_tokens or None}
        named |= {"seed": self.seed, **options}
        given = {name: value for name, value in named.items() if value is not None}
        choice = ModelChoice(str(self.model), str(self.provider), str(self.base_url))
        settings = given | plain(self.options)
        return ChatRequest(choice, turns, settings, self.retries, self.timeout_s or None)


async def ask(
    context: Context, request: ChatRequest, on_text: Callable[[str], None] | None = None
) -> tuple[str, Answer]:
    pieces: list[str] = []

    def on_part(piece: str) -> None:
        pieces.append(piece)
        if on_text:
            on_text(piece)

    answer = await context.host.call(request, on_part)
    return "".join(pieces), msgspec.convert(answer, Answer)


def usage_of(answers: list[Answer]) -> dict[str, int]:
    read = sum(each.input_tokens for each in answers)
    wrote = sum(each.output_tokens for each in answers)
    return {"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote}
