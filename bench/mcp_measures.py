"""A flow called as a tool, over Streamable HTTP in a protocol version that both servers speak."""

import json
import secrets
from dataclasses import dataclass
from statistics import median
from typing import Any

import httpx2

from bench import flows
from bench.load import CALL_TIMEOUT_S, Target, drive
from bench.systems import LangflowApi
from bench.trial import Trial

PATH = "/api/v1/mcp/streamable"
VERSION = "2025-06-18"


@dataclass(frozen=True)
class Tool(Target):
    name: str = ""

    def body(self, arguments: dict[str, str]) -> Any:
        return rpc("tools/call", name=self.name, arguments=arguments)

    def reply(self, body: bytes) -> str:
        """A server may answer with JSON or with a stream."""
        result = json.loads(body.rpartition(b"\ndata:")[2])["result"]
        return result["content"][0]["text"]


def call_ms(trial: Trial) -> float:
    tool, effort = _deployed(trial), trial.effort
    drive(tool, calls=1)
    drive(tool, calls=1, seconds=effort.warm_up_s)
    return median(drive(tool, calls=effort.calls, seconds=effort.seconds).calls_s) * 1000


def _deployed(trial: Trial) -> Tool:
    system, name = trial.system, f"tool_{secrets.token_hex(4)}"
    assert isinstance(system, LangflowApi)
    if not system.running:
        system.start(flows.CASES)
    flow = system.deploy(flows.THREE_NODES)
    path = flow.path.replace("/run/", "/flows/")
    system.request("PATCH", path, flow.api_key, json={"name": name, "mcp_enabled": True})
    headers = shake_hands(f"http://127.0.0.1:{system.port}{PATH}", flow.api_key)
    return Tool(flow.case, flow.port, PATH, flow.api_key, flow.reply_in, headers, name)


def shake_hands(url: str, key: str) -> dict[str, str]:
    """The headers for the calls that follow."""
    headers = {"accept": "application/json, text/event-stream"}
    client = {"name": "bench", "version": "1"}
    hello = rpc("initialize", protocolVersion=VERSION, capabilities={}, clientInfo=client)
    with httpx2.Client(trust_env=False, timeout=CALL_TIMEOUT_S, headers={"x-api-key": key}) as http:
        answer = http.post(url, json=hello, headers=headers).raise_for_status()
        headers["mcp-protocol-version"] = VERSION
        if session := answer.headers.get("mcp-session-id"):
            headers["mcp-session-id"] = session
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        http.post(url, json=ready, headers=headers).raise_for_status()
    return headers


def rpc(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
