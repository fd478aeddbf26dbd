"""What is sent to a server that speaks OpenAI's chat completions."""

import re
from typing import Any
from urllib.parse import SplitResult, urlsplit

from flowpen.errors import RunError
from flowpen.llm import ChatRequest, Turn
from flowpen_worker.model_errors import ModelFailure

Body = dict[str, Any]

# These choose the model, the prompt or, on gateways such as LiteLLM, where the stored key goes.
_RESERVED = frozenset(
    {"model", "models", "fallbacks", "messages", "api_base", "base_url", "api_key", "extra_body"}
)
# These change how an answer travels, and not what it says.
_STREAM_SETTINGS = frozenset({"stream", "stream_options"})
_O_SERIES = re.compile(r"o\d", re.IGNORECASE)
_REASONING = re.compile(r"o\d|gpt-[5-9](?!\d|-chat)", re.IGNORECASE)
_VISIBLE_ASCII = re.compile(r"[!-~]*")


def chat_url(base_url: str) -> SplitResult:
    try:
        url = urlsplit(base_url.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in url.netloc or not _VISIBLE_ASCII.fullmatch(url.geturl()):
        # The address is not quoted, because it may hold a password.
        raise RunError(
            "The provider's base URL must be an http or https address in ASCII, with no user name.",
            code="model_error",
        )
    return url._replace(path=url.path.rstrip("/") + "/chat/completions", fragment="")


def chat_headers(api_key: str) -> dict[str, str]:
    if not _VISIBLE_ASCII.fullmatch(api_key):
        raise RunError(
            "The provider's API key has a space or a character that is not ASCII.",
            code="model_auth",
        )
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Accept-Encoding": "identity",
        "User-Agent": "flowpen",
    }
    return headers | {"Authorization": f"Bearer {api_key}"} if api_key else headers


def chat_body(model: str, request: ChatRequest) -> Body:
    body = _checked_options(request.options)
    if _REASONING.match(model):
        # OpenAI's reasoning models reject `max_tokens`, and a temperature while they reason.
        _rename_token_limit(body)
        if body.get("reasoning_effort") != "none":
            body.pop("temperature", None)
    roles = {"system": "developer"} if _O_SERIES.match(model) else {}
    messages = [_message(turn, roles.get(turn.role, turn.role)) for turn in request.messages]
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in request.tools
        ]
    if request.schema:
        shape = {"name": "answer", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    return body | {"model": model, "messages": messages} | stream


def _message(turn: Turn, role: str) -> Body:
    message: Body = {"role": role, "content": turn.content}
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in turn.calls
        ]
    return message | {"tool_call_id": turn.call_id} if role == "tool" else message


def adapt(body: Body, failure: ModelFailure) -> bool:
    """Reword a body whose form the server rejected. Says whether anything changed."""
    if failure.status not in (400, 422):
        return False
    complaint = f"{failure.parameter} {failure.message}"
    if "stream_options" in body and re.search("stream_options|include_usage", complaint):
        del body["stream_options"]
    elif "max_tokens" in body and "max_completion_tokens" in complaint:
        _rename_token_limit(body)  # A reasoning model under another name.
    elif "stream" in body and failure.parameter == "stream":
        del body["stream"]  # OpenAI streams some models only to verified organisations.
        body.pop("stream_options", None)
    else:
        return False
    return True


def _checked_options(options: Body) -> Body:
    # Flows written for OpenAI's client put a server's own fields under `extra_body`.
    if isinstance(extra := options.get("extra_body"), dict):
        options = {name: value for name, value in options.items() if name != "extra_body"} | extra
    # Some servers match field names without regard to case.
    for name in options:
        if name.casefold() in _RESERVED:
            raise RunError(f"A model's options may not set '{name}'.", code="model_error")
    return {
        name: value for name, value in options.items() if name.casefold() not in _STREAM_SETTINGS
    }


def _rename_token_limit(body: Body) -> None:
    if "max_tokens" in body:
        body.setdefault("max_completion_tokens", body.pop("max_tokens"))
