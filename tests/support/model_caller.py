"""Asks a stand-in model server as a tenant's run would, in the test process."""

import json

import pytest

from flowpen.errors import RunError
from flowpen.llm import ChatRequest, ModelChoice, Turn
from flowpen_core.addresses import parse_allowed
from flowpen_core.providers import Provider
from flowpen_core.tenant import Tenant
from flowpen_worker.egress import Guard
from flowpen_worker.models.access import ModelAccess

JSON = {"Content-Type": "application/json"}
DONE = b"data: [DONE]\n\n"


def event(**chunk):
    return f"data: {json.dumps(chunk)}\n\n".encode()


def delta(content, finish_reason=None, **more):
    change = {"content": content, **more}
    return event(choices=[{"delta": change, "finish_reason": finish_reason}])


class Caller:
    def __init__(self, client, server):
        self.client, self.server, self.texts = client, server, []

    def access(self, *, kind=None, model="small", base_url=None, api_key=None, guard=None):
        url, key = base_url or self.server.base_url, api_key or self.server.api_key
        provider = Provider("stand-in", url, key, model, True, kind or self.server.kind)
        guard = guard or Guard(parse_allowed([self.server.address]), remedy="Ask the operator.")
        return ModelAccess(self.client, Tenant("t", "t", providers=(provider,)), guard)

    async def ask(
        self,
        turns=None,
        *,
        options=None,
        retries=2,
        timeout_s=None,
        tools=(),
        schema=None,
        on_text=None,
        **provider,
    ):
        turns = turns or [Turn("system", "Be brief."), Turn("user", "hi")]
        request = ChatRequest(
            ModelChoice(), turns, options or {}, retries, timeout_s, list(tools), schema
        )
        return await self.access(**provider).chat(request, on_text or self.texts.append)

    async def problem(self, *turns, **arguments):
        with pytest.raises(RunError) as failure:
            await self.ask(*turns, **arguments)
        return failure.value.problem
