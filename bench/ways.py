"""The ways to run a flow on a server. Each sends a text in a session, and gives the reply."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection, HTTPResponse
from typing import Any, Self

from bench import mcp_measures
from bench.load import CALL_TIMEOUT_S
from bench.systems import SECRET, Flowpen


@dataclass(frozen=True)
class Client:
    """On http.client, which takes a tenth of httpx's CPU from a machine that the server needs."""

    server: Flowpen
    key: str

    def open(self, method: str, path: str, body: Any = None, **headers: str) -> HTTPResponse:
        """Closing the answer hangs up."""
        connection = HTTPConnection("127.0.0.1", self.server.port, timeout=CALL_TIMEOUT_S)
        headers |= {"x-api-key": self.key, "content-type": "application/json"}
        headers |= {"connection": "close"}
        connection.request(method, path, body and json.dumps(body).encode(), headers)
        if (answer := connection.getresponse()).status >= 300:
            with closing(answer):
                raise RuntimeError(f"{path} answered {answer.status}: {answer.read(500).decode()}")
        return answer

    def call(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        with closing(self.open(method, path, body, **headers)) as answer:
            return json.loads(answer.read() or "null")

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def mcp(self, method: str, **params: Any) -> Any:
        body = mcp_measures.rpc(method, **params)
        with closing(self.open("POST", mcp_measures.PATH, body, **self._mcp_headers)) as answer:
            said = json.loads(answer.read().rpartition(b"\ndata:")[2])
        if "error" in said:
            raise RuntimeError(f"{method} failed: {said['error']}")
        return said["result"]

    @cached_property
    def tenant_id(self) -> str:
        return self.get("/api/v1/whoami")["tenant"]["id"]

    def limit(self, **limits: float) -> Self:
        path = f"/api/v1/tenants/{self.tenant_id}/limits"
        self.server.request("PATCH", path, SECRET, json=limits)
        return self

    def runner(self, flow_id: str) -> "Client":
        body = {"name": "runner", "role": "runner", "flow_id": flow_id}
        made = self.call("POST", f"/api/v1/tenants/{self.tenant_id}/keys", body)
        return Client(self.server, made["api_key"])

    def store(self, name: str, nodes: dict[str, Any]) -> "StoredFlow":
        stored = self.call("POST", "/api/v1/flows/", chat_flow(name, nodes))
        return StoredFlow(self, stored["id"], name)

    @cached_property
    def _mcp_headers(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.server.port}{mcp_measures.PATH}"
        return mcp_measures.shake_hands(url, self.key)


def new_tenant(server: Flowpen) -> Client:
    return Client(server, server.new_key())


def chat_flow(name: str, nodes: dict[str, Any]) -> dict[str, Any]:
    """The nodes find the caller's text in `ask.message`."""
    return {"flowpen": 1, "name": name, "nodes": {"ask": {"use": "chat_input"}, **nodes}}


def saying(text: str) -> dict[str, Any]:
    return {"say": {"use": "reply", "with": {"text": text}}}


ECHO = saying("{{ ask.message }}")


def events(answer: HTTPResponse) -> Iterator[Any]:
    with closing(answer):
        yield from (json.loads(line[5:]) for line in answer if line.startswith(b"data: {"))


@dataclass(frozen=True)
class StoredFlow:
    client: Client
    id: str
    name: str

    def start(self, text: str, session: str) -> str:
        body = {"flow_id": self.id, "input_value": text, "session_id": session}
        return self.client.call("POST", "/api/v1/runs", body)["id"]

    def follow(self, run_id: str) -> Iterator[Any]:
        return events(self.client.open("GET", f"/api/v1/runs/{run_id}/events"))

    def complete(self, text: str, session: str, *, stream: bool) -> HTTPResponse:
        body = {"model": self.id, "messages": [{"role": "user", "content": text}]}
        body |= {"session_id": session, "stream": stream}
        return self.client.open("POST", "/v1/chat/completions", body)

    @cached_property
    def runner(self) -> Client:
        return self.client.runner(self.id)

    def http(self, text: str, session: str) -> str:
        body = {"input_value": text, "session_id": session}
        return Flowpen.reply_in(self.client.call("POST", f"/api/v1/run/{self.id}", body))

    def sse(self, text: str, session: str) -> str:
        *pieces, run = self.follow(self.start(text, session))
        if run["error"]:
            raise RuntimeError(f"{self.name} failed: {run['error']}")
        return "".join(piece.get("text", "") for piece in pieces)

    def mcp(self, text: str, session: str) -> str:
        arguments = {"input_value": text, "session_id": session}
        result = self.client.mcp("tools/call", name=self.name, arguments=arguments)
        return result["content"][0]["text"]

    def openai(self, text: str, session: str) -> str:
        chunks = events(self.complete(text, session, stream=True))
        return "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)

    def dify(self, text: str, session: str) -> str:
        """Dify's API names its own conversations, so each call opens one."""
        body = {"query": text, "user": session, "inputs": {}, "response_mode": "streaming"}
        told = events(self.runner.open("POST", "/v1/chat-messages", body))
        return "".join(each["answer"] for each in told if each["event"] == "message")


Way = Callable[[StoredFlow, str, str], str]
WAYS: dict[str, Way] = {
    "HTTP": StoredFlow.http,
    "SSE": StoredFlow.sse,
    "MCP": StoredFlow.mcp,
    "OpenAI": StoredFlow.openai,
    "Dify": StoredFlow.dify,
}
