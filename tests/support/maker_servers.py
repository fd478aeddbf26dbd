"""Stand-ins for Anthropic's and Gemini's APIs. They are scripted as `ModelServer` is.

Each refuses what its maker documents as invalid, such as a thought that comes back unsigned.
"""

import json
import re
import zlib
from base64 import b64encode, urlsafe_b64decode

from tests.support.model_server import Failure, Handler, ModelServer, Raw, tokens_of, vector_of

_EVENTS = {"Content-Type": "text/event-stream"}
_GEMINI_PATH = r"/v1beta/models/[\w.-]+:(streamGenerateContent\?alt=sse|batchEmbedContents)"


def signature_of(thought):
    return b64encode(b"\xfb\xff%d" % zlib.crc32(thought.encode())).decode()


def _is_plain_object(schema):
    return schema.get("type") == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}


class AnthropicServer(ModelServer):
    kind = "anthropic"

    def handler(self):
        return _Anthropic


class GeminiServer(ModelServer):
    kind = "gemini"

    def __init__(self):
        super().__init__()
        self.base_url = f"http://{self.address}"

    def handler(self):
        return _Gemini


class _Anthropic(Handler):
    def _objection(self, body):
        if self.path != "/v1/messages" or "anthropic-version" not in self.headers:
            return Failure(404, "Not found")
        if self.headers.get("x-api-key") != self.server.api_key:
            return Failure(401, "invalid x-api-key")
        return next((Failure(400, fault) for fault in self._faults(body)), None)

    def _faults(self, body):
        if not body.get("max_tokens") or not body.get("messages"):
            yield "max_tokens and messages are required"
        if not all(_is_plain_object(tool["input_schema"]) for tool in body.get("tools", ())):
            yield "input_schema must be a plain object at the top level"
        unanswered = set()
        for message in body["messages"]:
            blocks = message["content"]
            if {block["tool_use_id"] for block in blocks if "tool_use_id" in block} != unanswered:
                yield "each tool_use needs its tool_result in the next message"
            unanswered = {block["id"] for block in blocks if block["type"] == "tool_use"}
            if unanswered and not body.get("tools"):
                yield "requests with tool_use blocks must define tools"
            for block in blocks:
                if block["type"] == "text" and not block["text"].strip():
                    yield "text content blocks must be non-empty"
                if block["type"] == "thinking" and block["signature"] != signature_of(
                    block["thinking"]
                ):
                    yield "invalid signature in thinking block"

    def _fail(self, failure):
        error = {"type": failure.code or "invalid_request_error", "message": failure.message}
        wait = {} if failure.retry_after is None else {"Retry-After": failure.retry_after}
        self._send_json(failure.status, {"type": "error", "error": error}, wait)

    def _reply(self, reply, body):
        events = (
            f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in self._stream(reply)
        )
        self._send(200, _EVENTS, map(str.encode, events))

    def _stream(self, reply):
        usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 1}
        yield {
            "type": "message_start",
            "message": {"role": "assistant", "content": [], "usage": usage},
        }
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self._blocks(reply)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for sent, delta in enumerate(deltas):
                if sent == reply.break_after:
                    raise ConnectionAbortedError
                yield {"type": "content_block_delta", "index": index, "delta": delta}
                if reply.gate and sent == 0:
                    self._wait_at(reply.gate)
            yield {"type": "content_block_stop", "index": index}
        reason = reply.finish_reason or ("tool_use" if reply.calls else "end_turn")
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": 5},
        }
        yield {"type": "message_stop"}

    def _blocks(self, reply):
        def deltas(kind, field, text):
            return [{"type": f"{kind}_delta", field: token} for token in tokens_of(text)]

        if thought := reply.reasoning:
            signed = deltas("thinking", "thinking", thought) + deltas(
                "signature", "signature", signature_of(thought)
            )
            yield {"type": "thinking", "thinking": "", "signature": ""}, signed
        if reply.text:
            yield {"type": "text", "text": ""}, deltas("text", "text", reply.text)
        for index, (name, given) in enumerate(reply.calls):
            call_id = f"toolu_{len(self.server.requests)}_{index}"
            block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
            yield block, deltas("input_json", "partial_json", json.dumps(given) if given else "")


class _Gemini(Handler):
    def _objection(self, body):
        if not re.fullmatch(_GEMINI_PATH, self.path):
            return Failure(404, "Not found")
        if self.headers.get("x-goog-api-key") != self.server.api_key:
            return Failure(400, "API key not valid. Please pass a valid API key.")
        return next((Failure(400, fault) for fault in self._faults(body)), None)

    def _faults(self, body):
        unanswered = []
        for content in body.get("contents", ()):
            parts = content["parts"]
            if [
                part["functionResponse"]["name"] for part in parts if "functionResponse" in part
            ] != unanswered:
                yield "the function responses must match the function calls"
            calls = [part for part in parts if "functionCall" in part]
            unanswered = [part["functionCall"]["name"] for part in calls]
            known = urlsafe_b64decode(signature_of("call")), b"skip_thought_signature_validator"
            if calls and urlsafe_b64decode(calls[0].get("thoughtSignature", "")) not in known:
                yield "function call is missing a thought_signature"

    def _answer(self, body):
        if "requests" not in body:
            return self.server.next_answer(body)
        vectors = [
            {
                "values": vector_of(
                    each["content"]["parts"][0]["text"], each.get("outputDimensionality", 64)
                )
            }
            for each in body["requests"]
        ]
        return Raw(json.dumps({"embeddings": vectors}).encode(), headers={})

    def _fail(self, failure):
        error = {"code": failure.status, "message": failure.message}
        if failure.retry_after is not None:
            error["details"] = [{"retryDelay": f"{failure.retry_after}s"}]
        self._send_json(failure.status, {"error": error}, {})

    def _reply(self, reply, body):
        self._send(
            200,
            _EVENTS,
            (f"data: {json.dumps(each)}\r\n\r\n".encode() for each in self._stream(reply)),
        )

    def _stream(self, reply):
        def chunk(*parts, **more):
            return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

        for token in tokens_of(reply.reasoning):
            yield chunk({"text": token, "thought": True})
        for sent, token in enumerate(tokens_of(reply.text or "")):
            if sent == reply.break_after:
                raise ConnectionAbortedError
            yield chunk({"text": token})
            if reply.gate and sent == 0:
                self._wait_at(reply.gate)
        calls = [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls]
        for first in calls[:1]:
            first["thoughtSignature"] = signature_of("call")
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 3, "thoughtsTokenCount": 2}
        yield chunk(*calls, finishReason=reply.finish_reason or "STOP") | {"usageMetadata": usage}
