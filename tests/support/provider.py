"""The scripted provider: a real HTTP server on loopback that records what it is asked and answers as it is told."""

import asyncio
import base64
import json
import re
import struct
import threading
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Self

from aiohttp import web

from tests.support import kept
from tests.support.recorded import Recorded
from tests.support.replies import Answer, Fact, Failure, Gate, Raw, Reply, facts_json
from tests.support.waiting import eventually
from tests.support.wire import PROTOCOLS, WIRES
from tests.support.wire.base import Rejected

Responder = Callable[[Recorded], Answer]
MODELS = ("small", "large")
DIMENSIONS = 64


class Script:
    """The answers to one kind of request, and the requests of that kind so far."""

    def __init__(self, default: Responder) -> None:
        self.requests: list[Recorded] = []
        self._queue: deque[Answer | Responder] = deque()
        self._default = default
        self._gate = Gate()
        self._gate.open()

    def queue(self, *answers: Answer | Responder) -> None:
        """Answer the next requests with these, one each."""
        self._queue.extend(answers)

    def always(self, answer: Answer | Responder) -> None:
        """Answer with this whenever the queue is empty."""
        self._default = answer if callable(answer) else lambda _: answer

    def hold(self) -> Gate:
        """Record requests but answer none until the gate is opened."""
        self._gate = Gate()
        return self._gate

    def release(self) -> None:
        self._gate.open()

    @property
    def last(self) -> Recorded:
        return self.requests[-1]

    def wait_for(self, count: int = 1) -> Recorded:
        """The request with this number, counting from one, once it has come."""
        eventually(lambda: len(self.requests) >= count, f"request {count} to reach the provider")
        return self.requests[count - 1]

    async def answer(self, request: Recorded) -> Answer:
        await self._gate.pass_through()
        answer = self._queue.popleft() if self._queue else self._default
        return answer(request) if callable(answer) else answer


class Provider:
    """Scripts: `chat` (all three protocols), `extraction`, `condensation`, `counting`, `embeddings` and `models`."""

    def __init__(self, protocols: Iterable[str] = PROTOCOLS) -> None:
        self.protocols = list(protocols)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="scripted-provider", daemon=True)
        self.reset()

    def reset(self) -> None:
        self.requests: list[Recorded] = []
        self.chat = Script(lambda request: request.newest_user_text or "ok")
        self.extraction = Script(lambda _: facts_json())
        self.condensation = Script(lambda _: "They talked.")
        self.counting = Script(lambda request: _json({"input_tokens": len(request.raw) // 4}))
        self.embeddings = Script(_embed)
        self.models = Script(_list_models)

    def release(self) -> None:
        for script in (self.chat, self.extraction, self.condensation, self.counting, self.embeddings, self.models):
            script.release()

    def extracts(self, *facts: Fact) -> None:
        """Play a good extraction model: give each of these facts whenever its quote is in the turns."""

        def respond(request: Recorded) -> str:
            said = "\n".join(str(value) for turn in request.turns for value in turn.values())
            return facts_json(*(fact for fact in facts if fact.quote in said))

        self.extraction.always(respond)

    @property
    def extracted_user_text(self) -> str:
        """Everything that was offered for extraction as the user's own words."""
        return "\n".join(turn.get("user", "") for request in self.extraction.requests for turn in request.turns)

    def config(self, **settings: object) -> dict[str, object]:
        """This provider's section of a gateway's configuration."""
        return {"base_url": f"{self.url}/v1", "protocols": self.protocols, "api_key_env": "PROVIDER_KEY", **settings}

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> None:
        app = web.Application(client_max_size=2**27)
        for name, wire in WIRES.items():
            app.router.add_post(wire.path, self._handler(name, self._infer))
        app.router.add_get("/v1/responses/{id}", self._handler("responses", self._retrieve))
        app.router.add_post("/v1/messages/count_tokens", self._handler("messages", self._count))
        app.router.add_post("/v1/embeddings", self._handler("chat", lambda r: self._ask(self.embeddings, r)))
        app.router.add_get("/v1/models", self._handler("chat", lambda r: self._ask(self.models, r)))
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def _handler(self, protocol: str, decide: Callable[[Recorded], Awaitable[Answer]]) -> Callable:
        async def handle(http: web.Request) -> web.StreamResponse:
            headers = {name.lower(): ", ".join(http.headers.getall(name)) for name in http.headers}
            request = Recorded(protocol, http.path, http.query_string, headers, await http.read())
            self.requests.append(request)
            try:
                return await _send(http, request, await decide(request))
            except asyncio.CancelledError, ConnectionError:
                request.hung_up = True
                raise asyncio.CancelledError from None

        return handle

    async def _ask(self, script: Script, request: Recorded) -> Answer:
        script.requests.append(request)
        return await script.answer(request)

    async def _retrieve(self, request: Recorded) -> Answer:
        found = kept.find(self.chat.requests, request.path.rpartition("/")[2])
        return _json(found[1]) if found else Failure(404, "No such response.")

    async def _count(self, request: Recorded) -> Answer:
        if "messages" not in self.protocols:
            return Failure(404, f"No route {request.path}")
        return await self._ask(self.counting, request)

    async def _infer(self, request: Recorded) -> Answer:
        if request.protocol not in self.protocols:
            return Failure(404, f"No route {request.path}")
        background = {"extraction": self.extraction, "condensation": self.condensation}
        script = background.get(request.headers.get("x-loregate-purpose"), self.chat)
        script.requests.append(request)
        try:
            WIRES[request.protocol].check(kept.expanded(self.chat.requests, request))
        except Rejected as rejection:
            return Failure(400, str(rejection))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            return Failure(400, f"Malformed request: {error!r}")
        return await script.answer(request)


async def _send(http: web.Request, request: Recorded, answer: Answer) -> web.StreamResponse:
    if isinstance(answer, str):
        answer = Reply(answer)
    if isinstance(answer, Failure):
        error = WIRES[request.protocol].error(answer.status, answer.message)
        answer = Raw(json.dumps(error).encode(), answer.status, headers=answer.headers)
    if isinstance(answer, Raw):
        return await _send_raw(http, request, answer)
    await asyncio.sleep(answer.delay_s)
    if answer.hold:
        await answer.hold.pass_through()
    return await (_send_stream if request.json.get("stream") else _send_whole)(http, request, answer)


async def _begin(
    http: web.Request, request: Recorded, head: Raw, length: int | None = None
) -> tuple[web.StreamResponse, Callable[[bytes], Awaitable[None]]]:
    response = web.StreamResponse(status=head.status, headers={"content-type": head.content_type, **head.headers})
    response.content_length = length
    request.status = head.status
    await response.prepare(http)
    return response, partial(_write, response, request)


async def _write(response: web.StreamResponse, request: Recorded, data: bytes) -> None:
    request.sent += data
    await response.write(data)


async def _send_raw(http: web.Request, request: Recorded, raw: Raw) -> web.StreamResponse:
    if isinstance(raw.body, bytes):
        response, write = await _begin(http, request, raw, len(raw.body))
        await write(raw.body)
        return response
    response, write = await _begin(http, request, raw)
    for piece in raw.body:
        await asyncio.sleep(0.001)  # lets each piece travel by itself
        await write(piece)
    return response


async def _send_whole(http: web.Request, request: Recorded, reply: Reply) -> web.StreamResponse:
    if reply.ending == "error":
        return await _send(http, request, Failure())
    body = json.dumps(WIRES[request.protocol].whole(request.json, reply), ensure_ascii=False).encode()
    part = body if reply.ending == "finish" else body[: len(body) // 2]
    length = len(body if reply.ending == "die" else part)
    response, write = await _begin(http, request, Raw(b"", headers=reply.headers), length)
    await write(part)
    if reply.ending == "die":
        http.transport.close()
    return response


async def _send_stream(http: web.Request, request: Recorded, reply: Reply) -> web.StreamResponse:
    wire = WIRES[request.protocol]
    response, write = await _begin(http, request, Raw(b"", content_type="text/event-stream", headers=reply.headers))
    events = wire.events(request.json, reply)
    for event in events:
        await write(event.encode())
        if wire.carries_content(event):
            break
    if reply.pause:
        await reply.pause.pass_through()
    if reply.ending == "finish":
        for event in events:
            await write(event.encode())
    elif reply.ending == "error":
        await write(wire.error_event("The provider is overloaded.").encode())
    elif reply.ending == "die":
        await asyncio.sleep(0.02)  # a reader that meets the cut together with the content may discard both
        http.transport.close()
    return response


def _json(value: object) -> Raw:
    return Raw(json.dumps(value).encode())


def _list_models(_: Recorded) -> Raw:
    models = [{"id": name, "object": "model", "created": 0, "owned_by": "scripted"} for name in MODELS]
    return _json({"object": "list", "data": models})


def _embed(request: Recorded) -> Raw:
    """Hashed bags of words: texts that share words are near each other."""
    texts = request.json["input"]
    data = []
    for index, text in enumerate([texts] if isinstance(texts, str) else texts):
        counts = [0.0] * DIMENSIONS
        for word in re.findall(r"\w+", text.lower()) or [""]:
            counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
        length = sum(count * count for count in counts) ** 0.5
        vector: list[float] | str = [count / length for count in counts]
        if request.json.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{DIMENSIONS}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    return _json({"object": "list", "model": request.json["model"], "data": data, "usage": usage})
