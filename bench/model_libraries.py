"""What a streamed model call costs in each client library: `python -m bench.model_libraries`.

Answers come from memory, so the figures are the library's own CPU time. The row `flowpen` is the
whole of the broker's client, over loopback. A library that is not installed is left out.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import Any

import httpx2
import psutil
import uvloop

from bench.models import WORD, slow_model

URL = "http://models.invalid"
TOKENS = 500
NUMBERS = {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}}
NAMES = ("add", "subtract", "multiply")
MESSAGES: Any = [
    {"role": role, "content": WORD * 20} for role in ["user", "assistant"] * 5 + ["user"]
]
TOOLS: Any = [
    {"type": "function", "function": {"name": name, "parameters": NUMBERS}} for name in NAMES
]

Ask = Callable[[], Awaitable[object]]


def _answering(token: dict[str, Any], last: dict[str, Any], count: int) -> httpx2.AsyncClient:
    piece, end = (
        f"event: {each.get('type', '')}\n" * ("type" in each) + f"data: {json.dumps(each)}\n\n"
        for each in (token, last)
    )

    async def stream() -> AsyncIterator[bytes]:
        for each in [piece.encode()] * count + [end.encode()]:
            yield each

    headers = {"Content-Type": "text/event-stream"}
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=stream())
    )
    return httpx2.AsyncClient(transport=transport)


def _as_openai(count: int) -> httpx2.AsyncClient:
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    token = {"choices": [{"index": 0, "delta": {"content": WORD}}]}
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    return _answering(head | token, head | last, count)


async def _drain(opening: Awaitable[Any]) -> None:
    async for _ in await opening:
        pass


async def openai(count: int, closing: AsyncExitStack) -> Ask:
    from openai import AsyncOpenAI, AsyncStream

    client = AsyncOpenAI(api_key="k", base_url=URL, http_client=_as_openai(count))
    body = {"model": "m", "messages": MESSAGES, "tools": TOOLS, "stream": True}
    return lambda: _drain(
        client.post("/", cast_to=object, body=body, stream=True, stream_cls=AsyncStream[object])
    )


async def anthropic(count: int, closing: AsyncExitStack) -> Ask:
    from anthropic import AsyncAnthropic

    token = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": WORD},
    }
    http = _answering(token, {"type": "message_stop"}, count)
    messages = AsyncAnthropic(api_key="k", base_url=URL, http_client=http).messages
    tools: Any = [{"name": name, "input_schema": NUMBERS} for name in NAMES]
    return lambda: _drain(
        messages.create(model="m", max_tokens=9, messages=MESSAGES, tools=tools, stream=True)
    )


async def google_genai(count: int, closing: AsyncExitStack) -> Ask:
    from google.genai import Client

    token = {"candidates": [{"content": {"role": "model", "parts": [{"text": WORD}]}}]}
    http = _answering(token, {"candidates": [{"finishReason": "STOP"}]}, count)
    client = Client(api_key="k", http_options={"base_url": URL, "httpx_async_client": http})
    contents: Any = [{"role": "user", "parts": [{"text": each["content"]}]} for each in MESSAGES]
    declared = [{"name": name, "parameters_json_schema": NUMBERS} for name in NAMES]
    config: Any = {
        "tools": [{"function_declarations": declared}],
        "automatic_function_calling": {"disable": True},
    }
    return lambda: _drain(
        client.aio.models.generate_content_stream(model="m", contents=contents, config=config)
    )


async def pydantic_ai(count: int, closing: AsyncExitStack) -> Ask:
    from pydantic_ai import ModelRequest, ToolDefinition
    from pydantic_ai.direct import model_request_stream
    from pydantic_ai.models import ModelRequestParameters
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key="k", base_url=URL, http_client=_as_openai(count))
    model = OpenAIChatModel("m", provider=provider)
    messages = [ModelRequest.user_text_prompt(each["content"]) for each in MESSAGES]
    tools = [ToolDefinition(name=name, parameters_json_schema=NUMBERS) for name in NAMES]
    parameters = ModelRequestParameters(function_tools=tools)

    async def ask() -> None:
        async with model_request_stream(
            model, messages, model_request_parameters=parameters
        ) as events:
            async for _ in events:
                pass

    return ask


async def flowpen(count: int, closing: AsyncExitStack) -> Ask:
    from flowpen.llm import ChatRequest, ModelChoice, Turn
    from flowpen.tools.spec import ToolSpec
    from flowpen_core.providers import Provider
    from flowpen_worker.egress import guard_for
    from flowpen_worker.models.call import Call
    from flowpen_worker.models.client import ModelClient

    url = f"http://{await asyncio.to_thread(closing.enter_context, slow_model(count, 0))}"
    client, provider = await closing.enter_async_context(ModelClient()), Provider("p", url, "k")
    request = ChatRequest(
        ModelChoice(),
        [Turn(**each) for each in MESSAGES],
        tools=[ToolSpec(name, "", NUMBERS) for name in NAMES],
    )
    return lambda: client.chat(Call(provider, "m", guard_for(url, "")), request, lambda text: None)


LIBRARIES = {
    each.__name__: each for each in (openai, anthropic, google_genai, pydantic_ai, flowpen)
}


async def _least_cpu_s(ask: Ask) -> float:
    times = []
    for _ in range(30):
        start = time.thread_time()
        await ask()
        times.append(time.thread_time() - start)
    return min(times)


async def _measure(name: str) -> None:
    async with AsyncExitStack() as closing:
        start, memory = time.process_time(), psutil.Process().memory_info().rss
        await (short := await LIBRARIES[name](1, closing))()
        first_s, grown = time.process_time() - start, psutil.Process().memory_info().rss - memory
        call_s = await _least_cpu_s(short)
        token_s = (await _least_cpu_s(await LIBRARIES[name](TOKENS + 1, closing)) - call_s) / TOKENS
    cells = f"{call_s * 1e3:.1f} ms", f"{token_s * 1e6:.0f} µs", f"{first_s:.1f} s"
    print("|", " | ".join([name, *cells, f"{grown >> 20} MiB"]), "|")


if __name__ == "__main__":
    if sys.argv[1:]:
        uvloop.run(_measure(sys.argv[1]))
    else:
        print("| Library | A call | A token | First call | Memory |")
        for library in LIBRARIES:
            if find_spec(library.replace("google_", "google.")):
                subprocess.run([sys.executable, "-m", __spec__.name, library], check=True)
