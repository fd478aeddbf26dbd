"""What OpenAI's clients send, and which of it a flow can honour."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from flowpen.errors import BadInput, Problem
from flowpen.values import cut
from flowpen_api.shapes import Body, Name, OptionalName

MAX_MESSAGES = 5_000

_Items = Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_MESSAGES)]

# They tune one call of a model, or its bookkeeping, and many clients send them unasked.
_HINTS = frozenset(
    {
        *("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "truncation"),
        *("reasoning", "reasoning_effort", "verbosity", "prediction", "parallel_tool_calls"),
        *("store", "metadata", "include", "service_tier", "safety_identifier"),
        *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    }
)
_PLAIN = {"type": "text"}
# The values with which each of these asks for nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "tools": ([],),
    "functions": ([],),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "stop": ([], ""),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "modalities": (["text"],),
    "response_format": (_PLAIN,),
    "text": ({}, {"format": _PLAIN}),
}


def unsupported(parameter: str, why: str) -> BadInput:
    return BadInput(f"{parameter}: {why}", code="unsupported_parameter")


class Asked(Body):
    model_config = ConfigDict(extra="allow")

    model: Annotated[Name, Field(description="A flow's id, endpoint name or name as a tool.")]
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    user: OptionalName | None = None
    inputs: dict[str, Any] | None = None
    tweaks: dict[str, Any] | None = None
    session_id: OptionalName | None = None

    def ignored(self) -> list[str]:
        """The hints among its other parameters. Any that would change the answer is refused."""
        others = {name: each for name, each in (self.model_extra or {}).items() if each is not None}
        why = "a flow cannot honour this; its author sets its models, tools and form of answer"
        BadInput.raise_for(
            Problem("unsupported_parameter", f"{cut(name, 100)}: {why}")
            for name, value in others.items()
            if name not in _HINTS and value not in _NEUTRAL.get(name, ())
        )
        return sorted(others.keys() & _HINTS)


class ChatBody(Asked):
    messages: _Items


class ResponseBody(Asked):
    input: str | _Items
    instructions: str | None = None
    previous_response_id: OptionalName | None = None
    background: bool | None = None

    @property
    def messages(self) -> list[dict[str, Any]]:
        first = [{"role": "system", "content": self.instructions}] if self.instructions else []
        if isinstance(self.input, str):
            return [*first, {"role": "user", "content": self.input}]
        return first + self.input
