"""Loopback stand-ins for Azure OpenAI, Bedrock's Converse API and the Gemini API, scripted like any provider."""

import asyncio
import json
import struct
import zlib
from collections.abc import Iterator

from aiohttp import web

from tests.support.provider import Provider
from tests.support.recorded import Recorded
from tests.support.replies import Failure, Reply
from tests.support.wire.base import Json

SIGNATURE = "c2lnbmVk"


class Clouds(Provider):
    async def _listen(self) -> None:
        app = web.Application()
        embed = self._handler("chat", lambda request: self._ask(self.embeddings, request))
        for prefix in ("/openai/v1", "/openai/deployments/{name}"):
            app.router.add_post(f"{prefix}/chat/completions", self._handler("chat", self._infer))
            app.router.add_post(f"{prefix}/embeddings", embed)
        for prefix in ("/openai/v1", "/openai"):
            app.router.add_post(f"{prefix}/responses", self._handler("responses", self._infer))
        app.router.add_post("/model/{model}/{action}", self._foreign)
        app.router.add_post("/v1/models/{action}", self._foreign)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _foreign(self, http: web.Request) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Recorded("chat", http.path, http.query_string, headers, await http.read())
        bedrock = http.path.startswith("/model/")
        if "mbedContent" in http.path:
            return web.json_response({"embeddings": [{"values": [0.5, 0.25]} for _ in request.json["requests"]]})
        try:
            answer = await self._ask(self.chat, request)
            if isinstance(answer, Failure):
                said = {"message": answer.message, "code": answer.status}
                body = said if bedrock else {"error": said}
                return web.json_response(body, status=answer.status, headers=answer.headers)
            if "stream" not in http.path.lower():
                return web.json_response(_converse(answer) if bedrock else _generated(answer, _parts(answer), True))
            response = web.StreamResponse()
            await response.prepare(http)
            for number, frame in enumerate(_converse_stream(answer) if bedrock else _generated_stream(answer)):
                await response.write(frame)
                if number == 0 and answer.ending == "truncate":
                    break
                if number == 0 and answer.pause:
                    await answer.pause.pass_through()
                    while answer.ending == "die":  # goes on until the caller hangs up
                        await response.write(frame)
                        await asyncio.sleep(0.01)
            return response
        except asyncio.CancelledError, ConnectionError:
            request.hung_up = True
            raise asyncio.CancelledError from None


def _converse(reply: Reply) -> Json:
    content = [{"reasoningContent": {"reasoningText": {"text": reply.thinking}}}] if reply.thinking else []
    content += [{"text": reply.text}] if reply.text else []
    content += [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}} for c in reply.tool_calls]
    usage = reply.usage
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.tool_calls else "end_turn",
        "usage": {"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens},
    }


def _converse_stream(reply: Reply) -> Iterator[bytes]:
    whole = _converse(reply)
    for index, block in enumerate(whole["output"]["message"]["content"]):
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield _aws_event("contentBlockStart", contentBlockIndex=index, start=start)
            deltas = [{"toolUse": {"input": piece}} for piece in _halves(json.dumps(use["input"]))]
        elif "text" in block:
            deltas = [{"text": piece} for piece in _halves(reply.text)]
        else:
            deltas = [{"reasoningContent": {"text": piece}} for piece in _halves(reply.thinking)]
        yield from (_aws_event("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield _aws_event("contentBlockStop", contentBlockIndex=index)
    yield _aws_event("messageStop", stopReason=whole["stopReason"])
    yield _aws_event("metadata", usage=whole["usage"])


def _halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _aws_event(kind: str, **fields: object) -> bytes:
    """AWS's event-stream framing: two lengths, their checksum, string headers, the payload, and a checksum of all."""
    named = ((b":message-type", b"event"), (b":event-type", kind.encode()))
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in named)
    payload = json.dumps(fields).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _parts(reply: Reply) -> list[Json]:
    parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    parts += [{"text": reply.text}] if reply.text else []
    calls = [{"name": call.name, "args": call.arguments} for call in reply.tool_calls]
    return parts + [{"functionCall": call, "thoughtSignature": SIGNATURE} for call in calls]


def _generated(reply: Reply, parts: list[Json], last: bool) -> Json:
    usage = {"promptTokenCount": reply.usage.input_tokens, "candidatesTokenCount": reply.usage.output_tokens * last}
    candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if last else {})
    return {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": sum(usage.values())}}


def _generated_stream(reply: Reply) -> Iterator[bytes]:
    for part, last in [*((part, False) for part in _parts(reply)), ({"text": ""}, True)]:
        yield f"data: {json.dumps(_generated(reply, [part], last))}\r\n\r\n".encode()
