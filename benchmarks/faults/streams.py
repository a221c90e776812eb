"""Many slow streams at once, and the gateway's memory for each."""

import asyncio
from dataclasses import replace

from benchmarks.client import connect
from benchmarks.gateways.loregate import NO_EXTRACTION, Loregate
from benchmarks.process import BenchmarkError
from benchmarks.upstream import Script, mock_upstream
from benchmarks.wire import CHAT, MESSAGES
from benchmarks.workloads import Workload

MOST_BYTES = 100_000
_SLOW_CHUNKS = 20
_OPENING_AT_ONCE = 8

_PLAIN = Workload("plain", "relayed", stream=True)
_REMEMBERED = replace(_PLAIN, name="memory", title="memory on", characters=820, memories=200)
KINDS = (
    _PLAIN,
    _REMEMBERED,
    replace(_REMEMBERED, name="translated", title="memory on, translated", protocol=MESSAGES, upstream_protocol=CHAT),
)


async def bytes_for_each(kind: Workload, streams: int, chunks: int, seconds: float) -> float:
    """Peak growth of a fresh gateway's RSS. Every stream is open at once, with nearly all of its reply behind it."""
    script = Script(chunks=chunks, unpaced=chunks - _SLOW_CHUNKS)
    workload = replace(kind, script=script, concurrency=streams)
    gateway = Loregate(settings=NO_EXTRACTION + "recall_timeout_ms = 30000\n")
    async with mock_upstream() as upstream, gateway.start(upstream) as server:
        await upstream.play(script)
        async with connect(await gateway.target(server, workload), workload) as client:
            for _ in range(3):
                await asyncio.gather(*(client.ask() for _ in range(_OPENING_AT_ONCE)))
            await upstream.play(replace(script, gap_ms=seconds * 1000 / _SLOW_CHUNKS))
            idle = peak = server.rss_bytes()
            before, asks = (await upstream.counts())["calls"], []
            while len(asks) < streams:
                asks += [asyncio.create_task(client.ask()) for _ in range(min(_OPENING_AT_ONCE, streams - len(asks)))]
                while (await upstream.counts())["calls"] < before + len(asks) and not any(a.done() for a in asks):
                    await asyncio.sleep(0.01)
            together = sum(not ask.done() for ask in asks)
            while (await asyncio.wait(asks, timeout=0.2))[1]:
                peak = max(peak, server.rss_bytes())
            await asyncio.gather(*asks)
    if together < streams:
        raise BenchmarkError(f"{kind.title}: only {together} streams were open at once: give them more seconds")
    return (peak - idle) / streams
