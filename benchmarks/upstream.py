"""A mock provider in a process of its own. It answers every request, in any protocol, by its current script."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from random import Random

import aiohttp
import msgspec
import uvloop
from aiohttp import web

from benchmarks.inputs import WORDS
from benchmarks.process import HOST, Command, free_port, serve
from benchmarks.wire import CREATED, PROTOCOLS, Protocol

UPSTREAM_KEY = "sk-made-up-upstream-key"


@dataclass(frozen=True)
class Script:
    """The reply. Whether it comes whole or as a stream is up to the request."""

    chunks: int = 20
    gap_ms: float = 0
    first_token_ms: float = 0
    unpaced: int = 0  # of the chunks: these come first, in one write

    def pieces(self) -> list[str]:
        return [f"{word} " for word in Random(self.chunks).choices(WORDS, k=self.chunks)]


@dataclass(frozen=True)
class Upstream:
    url: str

    async def play(self, script: Script) -> None:
        async with aiohttp.request("PUT", f"{self.url}/script", json=asdict(script), raise_for_status=True):
            pass

    async def counts(self) -> Counter[str]:
        """The model `calls` so far, and those of them `with_tools`."""
        async with aiohttp.request("GET", f"{self.url}/counts", raise_for_status=True) as response:
            return Counter(await response.json())


@asynccontextmanager
async def mock_upstream() -> AsyncIterator[Upstream]:
    port = free_port()
    env = {"PYTHONPATH": str(Path(__file__).parent.parent)}
    command = Command([sys.executable, "-m", "benchmarks.upstream", str(port)], port, "/health", env)
    async with serve("the mock upstream", command) as server:
        yield Upstream(server.url)


class _Asked(msgspec.Struct):
    stream: bool | None = None
    tools: msgspec.Raw = msgspec.Raw()


class _Mock:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._prepare(Script())

    def application(self) -> web.Application:
        app = web.Application(client_max_size=64 * 2**20)
        app.add_routes([web.post(protocol.path, partial(self._answer, protocol)) for protocol in PROTOCOLS])
        app.add_routes([web.get(path, self._models) for path in ("/health", "/v1/models")])
        app.add_routes([web.put("/script", self._set_script), web.get("/counts", self._get_counts)])
        return app

    def _prepare(self, script: Script) -> None:
        # Encoded ahead, since the mock shares its cores with what is being measured.
        self._script = script
        self._replies = {protocol: msgspec.json.encode(protocol.reply(script.pieces())) for protocol in PROTOCOLS}
        self._streams = {protocol: protocol.stream(script.pieces()) for protocol in PROTOCOLS}

    async def _set_script(self, request: web.Request) -> web.Response:
        self._prepare(Script(**await request.json()))
        return web.Response(status=204)

    async def _get_counts(self, request: web.Request) -> web.Response:
        return web.json_response(self._counts)

    async def _models(self, request: web.Request) -> web.Response:
        models = [{"id": p.model, "object": "model", "created": CREATED, "owned_by": "mock"} for p in PROTOCOLS]
        return web.json_response({"object": "list", "data": models})

    async def _answer(self, protocol: Protocol, request: web.Request) -> web.StreamResponse:
        script = self._script
        asked = msgspec.json.decode(await request.read(), type=_Asked)
        self._counts.update(calls=1, with_tools=int(bool(asked.tools)))
        await _pause(script.first_token_ms)
        if not asked.stream:
            return web.Response(body=self._replies[protocol], content_type="application/json")
        opening, deltas, closing = self._streams[protocol]
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"".join([opening, *deltas[: script.unpaced]]))
        for delta in deltas[script.unpaced :]:
            await response.write(delta)
            await _pause(script.gap_ms)
        await response.write_eof(closing)
        return response


async def _pause(milliseconds: float) -> None:
    if milliseconds:
        await asyncio.sleep(milliseconds / 1000)


if __name__ == "__main__":
    web.run_app(_Mock().application(), host=HOST, port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
