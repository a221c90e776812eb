"""loregate through its HTTP API, as an ordinary user with a subject for each space."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from benchmarks.filling import fill
from benchmarks.gateways.loregate import EMBEDDING_MODEL, Loregate, new_user
from benchmarks.process import BenchmarkError, Server, answer_to
from benchmarks.stores.base import Found, Item, Match, Store
from benchmarks.upstream import Upstream
from benchmarks.wire import CHAT, Json


class LoregateStore(Store):
    name = Loregate.name

    def __init__(self, http: aiohttp.ClientSession, server: Server, user_id: str, headers: dict[str, str]) -> None:
        self.server = server
        self._headers = headers
        self._http = http
        self._user_id = user_id

    async def add(self, space: str, items: Sequence[Item]) -> float:
        body = b"".join(msgspec.json.encode(_entry(space, *numbered)) + b"\n" for numbered in enumerate(items))
        started = time.perf_counter()
        report = await self._post("import", body, "application/x-ndjson")
        if report["without_vector"] or report["imported"] + report["duplicates"] != len(items):
            raise BenchmarkError(f"{self.name} did not import all of {space}: {report!r:.500}")
        return time.perf_counter() - started

    async def fill(self, space: str, texts: Sequence[str], count: int) -> None:
        await fill(self.server, self._user_id, space, texts, count)

    async def search(self, space: str, query: str, limit: int, *, relevant_only: bool = False) -> Found:
        body = msgspec.json.encode({"query": query, "limit": limit, "subject": space, "relevant_only": relevant_only})
        started = time.perf_counter()
        results = (await self._post("search", body, "application/json"))["results"]
        seconds = time.perf_counter() - started
        return Found([Match(int(result["source"]), result["why"]) for result in results], seconds)

    async def chat(self, space: str, question: str) -> float:
        """The seconds that one answer takes. Giving up on recall to answer sooner is a failure."""
        body = {"model": CHAT.model, **CHAT.request([{"role": "user", "content": question}], [])}
        headers = self._headers | {"x-loregate-subject": space, "x-loregate-memory-policy": "recall_only"}
        started = time.perf_counter()
        async with self._http.post(self.server.url + CHAT.path, json=body, headers=headers) as response:
            await response.read()
        if not response.ok or "recall=active" not in (memory := response.headers.get("x-loregate-memory", "")):
            raise BenchmarkError(f"{self.name}, a chat: {memory if response.ok else f'status {response.status}'}")
        return time.perf_counter() - started

    async def _post(self, route: str, body: bytes, content_type: str) -> Json:
        url, headers = f"{self.server.url}/memory/v2/{route}", self._headers | {"content-type": content_type}
        return await answer_to(f"{self.name}, {route}", self._http.post(url, data=body, headers=headers))


@asynccontextmanager
async def loregate_store(upstream: Upstream, settings: str = "") -> AsyncIterator[LoregateStore]:
    connector = aiohttp.TCPConnector(keepalive_timeout=2)  # shorter than the gateway's own
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
        Loregate(memory=True, settings=settings).start(upstream) as server,
    ):
        if (await answer_to("loregate", http.get(f"{server.url}/health/ready")))["recall"] != "semantic":
            raise BenchmarkError(f"loregate could not load {EMBEDDING_MODEL}")
        yield LoregateStore(http, server, *await new_user(server, "reader", {}))


def _entry(space: str, position: int, item: Item) -> Json:
    """`source` is not searched, so it can carry the position."""
    given = {"occurred_at": item.occurred_at, "conversation": item.conversation, "speaker": item.speaker}
    return {"content": item.text, "subject": space, "source": str(position)} | {k: v for k, v in given.items() if v}
