"""Base classes for components that make a LangChain model."""

import importlib
import json
from collections.abc import AsyncIterator
from typing import Any

from flowpen import tenant_code
from flowpen.compat.component import Component
from flowpen.compat.content import Usage
from flowpen.compat.extras.usage import extract_usage_from_message
from flowpen.compat.form import Input, Output
from flowpen.compat.inputs import BoolInput, MessageInput, MultilineInput
from flowpen.compat.message import Message, text_of_content

STREAM_INFO_TEXT = "Give the answer piece by piece, as the model writes it."


class LCModelComponent(Component):
    """A subclass writes `build_model`."""

    display_name = "Model Name"
    description = "Model Description"
    output_parser: Any = None

    _base_inputs: list[Input] = [
        MessageInput(name="input_value", display_name="Input"),
        MultilineInput(name="system_message", display_name="System Message"),
        BoolInput(name="stream", display_name="Stream", info=STREAM_INFO_TEXT, advanced=True),
    ]
    outputs = [
        Output(name="text_output", display_name="Model Response", method="text_response"),
        Output(name="model_output", display_name="Language Model", method="build_model"),
    ]

    def build_model(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no build_model method")

    async def text_response(self) -> "Message":
        self.status = await self.get_chat_result(
            runnable=await tenant_code.call(self.build_model),
            stream=self.stream,
            input_value=self.input_value,
            system_message=self.system_message,
        )
        answer: Message = self.status
        return answer

    async def get_chat_result(
        self, runnable: Any, stream: bool, input_value: Any, system_message: str | None = None
    ) -> Message:
        messages = _conversation(input_value, system_message)
        if self.output_parser is not None:
            runnable = runnable | self.output_parser
        if stream and self._gives_answer_unchanged():
            return await self._vertex.stream_to(
                self._current_output, Message(text=self._pieces(runnable, messages))
            )
        try:
            answer = await runnable.ainvoke(messages)
        except Exception as error:
            raise self._explained(error) from error
        content = getattr(answer, "content", answer)
        is_record = isinstance(content, dict)
        text = json.dumps(content, indent=4) if is_record else text_of_content(content)
        return Message(text=text, properties={"usage": self.extract_usage(answer)})

    def _gives_answer_unchanged(self) -> bool:
        """Pieces that have gone out cannot be taken back by a subclass that edits the answer."""
        output = self._outputs_map.get(self._current_output)
        is_own = all(
            getattr(type(self), name) is getattr(LCModelComponent, name)
            for name in ("text_response", "get_chat_result")
        )
        return (
            is_own and not self.output_parser and bool(output and output.method == "text_response")
        )

    async def _pieces(self, runnable: Any, messages: list[Any]) -> AsyncIterator[Any]:
        try:
            async for chunk in runnable.astream(messages):
                yield chunk
        except Exception as error:
            raise self._explained(error) from error

    def get_result(self, runnable: Any, stream: bool, input_value: Any) -> Any:
        if stream:
            return runnable.stream(input_value)
        try:
            answer = runnable.invoke(input_value)
        except Exception as error:
            raise self._explained(error) from error
        return getattr(answer, "content", answer)

    def extract_usage(self, message: Any) -> Usage | None:
        return extract_usage_from_message(message)

    def build_status_message(self, message: Any) -> str:
        return f"Response: {message.content}"

    def supports_tool_calling(self, model: Any) -> bool:
        probe = {"name": "probe", "description": "", "parameters": {"type": "object"}}
        try:
            return bool(model.bind_tools([probe]).kwargs.get("tools"))
        except (AttributeError, NotImplementedError, TypeError, ValueError):
            return False

    def _get_exception_message(self, error: Exception) -> str | None:
        return str(error)

    def _explained(self, error: Exception) -> Exception:
        return ValueError(self._get_exception_message(error) or str(error) or repr(error))


def _conversation(question: Any, system: str | None) -> list[Any]:
    if not (question or system):
        raise ValueError("there is nothing to send to the model")
    kinds = importlib.import_module("langchain_core.messages")
    messages = [kinds.SystemMessage(content=system)] if system else []
    if not isinstance(question, Message):
        return [*messages, kinds.HumanMessage(content=question)] if question else messages
    if "prompt" in question:
        return messages + list(question.load_lc_prompt().format_messages())
    return [*messages, question.to_lc_message()]


class LCEmbeddingsModel(Component):
    """A subclass writes `build_embeddings`."""

    outputs = [Output(name="embeddings", display_name="Embedding Model", method="build_embeddings")]

    def build_embeddings(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no build_embeddings method")
