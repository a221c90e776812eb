"""A client that sends one workload's requests and accepts only the answer that the upstream gave."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import msgspec

from benchmarks.process import BenchmarkError, Server
from benchmarks.workloads import Workload

REQUEST_TIMEOUT_SECONDS = 60
_REMEMBERED = "recall=active; store=active"


@dataclass(frozen=True)
class Target:
    """A running gateway, and the headers that let one workload in."""

    name: str
    server: Server
    headers: Mapping[str, str]


class Client:
    def __init__(self, http: aiohttp.ClientSession, target: Target, workload: Workload) -> None:
        self.target = target
        self.workload = workload
        self._http = http
        self._bodies = workload.bodies()
        self._expected = "".join(workload.script.pieces())

    async def ask(self, body: bytes | None = None) -> float:
        """Send this request, or the next, and check its whole answer. Returns the seconds until its first text."""
        url = self.target.server.url + self.workload.protocol.path
        read = self._read_stream if self.workload.stream else self._read_whole
        sent_at = time.perf_counter()
        try:
            async with self._http.post(url, data=body or next(self._bodies)) as response:
                if response.status != 200:
                    raise self._failure(f"status {response.status}: {await response.text():.500}")
                memory = response.headers.get("x-loregate-memory", _REMEMBERED)
                if self.workload.memories and not memory.startswith(_REMEMBERED):
                    raise self._failure(f"memory was not on: {memory}")
                text, first_text_at = await read(response)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, LookupError, TypeError) as error:
            raise self._failure(f"no readable answer: {error!r}") from error
        if text != self._expected:
            raise self._failure(f"expected {self._expected!r:.200}, got {text!r:.200}")
        return first_text_at - sent_at

    async def _read_whole(self, response: aiohttp.ClientResponse) -> tuple[str, float]:
        return self.workload.protocol.reply_text(msgspec.json.decode(await response.read())), time.perf_counter()

    async def _read_stream(self, response: aiohttp.ClientResponse) -> tuple[str, float]:
        protocol = self.workload.protocol
        text, first_text_at, partial_line, ended = "", 0.0, b"", False
        async for received in response.content.iter_any():
            *lines, partial_line = (partial_line + received).split(b"\n")
            for line in lines:
                ended = ended or protocol.last_event in line
                if line.startswith(b"data:") and b"[DONE]" not in line:
                    text += protocol.event_text(msgspec.json.decode(line.removeprefix(b"data:")))
            if text and not first_text_at:
                first_text_at = time.perf_counter()
        if not ended:
            raise self._failure(f"the stream ended without {protocol.last_event.decode()}")
        return text, first_text_at

    def _failure(self, reason: str) -> BenchmarkError:
        return BenchmarkError(f"{self.target.name}, {self.workload.title}: {reason}")


@asynccontextmanager
async def connect(target: Target, workload: Workload) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(
        headers={"content-type": "application/json", "anthropic-version": "2023-06-01", **target.headers},
        timeout=aiohttp.ClientTimeout(total=REQUEST_TIMEOUT_SECONDS),
        # Shorter than any gateway's own, so that none closes a connection just as it is reused.
        connector=aiohttp.TCPConnector(limit=workload.concurrency, keepalive_timeout=2),
    ) as http:
        yield Client(http, target, workload)
