"""What a request costs: loregate beside LiteLLM and SMG.

Install each peer in an environment of its own (`pip install 'litellm[proxy]'`, `pip install smg`) and name its
executable. The table goes to standard output.
"""

import argparse
import asyncio
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvloop

from benchmarks import chart
from benchmarks.client import connect
from benchmarks.gateways.base import Gateway
from benchmarks.gateways.litellm import LiteLLM
from benchmarks.gateways.loregate import NO_EXTRACTION, Loregate
from benchmarks.gateways.smg import Smg
from benchmarks.load import FULL, QUICK, Effort, cpu_per_request, medians, take_turns
from benchmarks.process import reported
from benchmarks.table import MEGABYTES, MICROSECONDS, SECONDS, Row, markdown
from benchmarks.upstream import Upstream, mock_upstream
from benchmarks.workloads import SMALL, WORKLOADS, Workload

START = "start"
IDLE_SECONDS = 1


@dataclass(frozen=True)
class Start:
    seconds_to_answer: float
    idle_rss_bytes: int


async def cpu_rows(
    gateways: Sequence[Gateway], upstream: Upstream, workloads: Sequence[Workload], effort: Effort
) -> list[Row]:
    rows = []
    async with AsyncExitStack() as stack:
        servers = {gateway: await stack.enter_async_context(gateway.start(upstream)) for gateway in gateways}
        for workload in workloads:
            print(f"Measuring {workload.title}", file=sys.stderr)
            await upstream.play(workload.script)
            targets = [await g.target(server, workload) for g, server in servers.items() if g.supports(workload)]
            figures = await cpu_per_request(targets, workload, effort)
            rows.append(Row(f"CPU per request: {workload.title}", MICROSECONDS, figures))
    return rows


async def start_rows(gateways: Sequence[Gateway], upstream: Upstream, effort: Effort) -> list[Row]:
    print("Measuring start-up", file=sys.stderr)
    await upstream.play(SMALL.script)
    samples = await take_turns({g.name: partial(_start_once, g, upstream) for g in gateways}, effort.repeats)
    return [
        Row("start to first answer", SECONDS, medians(samples, lambda start: start.seconds_to_answer)),
        Row("idle RSS", MEGABYTES, medians(samples, lambda start: start.idle_rss_bytes)),
    ]


async def _start_once(gateway: Gateway, upstream: Upstream) -> Start:
    async with gateway.start(upstream) as server:
        async with connect(await gateway.target(server, SMALL), SMALL) as client:
            await client.ask()
            seconds = time.perf_counter() - server.started_at
        await asyncio.sleep(IDLE_SECONDS)
        return Start(seconds, server.rss_bytes())


async def measure(gateways: Sequence[Gateway], names: Sequence[str], effort: Effort) -> list[Row]:
    rows = []
    async with mock_upstream() as upstream:
        if workloads := [workload for workload in WORKLOADS if workload.name in names]:
            rows += await cpu_rows(gateways, upstream, workloads, effort)
        if START in names:
            rows += await start_rows(gateways, upstream, effort)
    return rows


def executable(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"expected an executable, got {name!r}")


def main() -> None:
    names = [*(workload.name for workload in WORKLOADS), START]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relay", description=__doc__)
    parser.add_argument("--litellm", type=executable, metavar="PATH", help="LiteLLM's executable")
    parser.add_argument("--smg", type=executable, metavar="PATH", help="SMG's executable")
    parser.add_argument("--only", action="append", choices=names, help="measure only this; may be repeated")
    parser.add_argument("--quick", action="store_true", help="one short sample of each: a check, not a figure to quote")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the figures, as SVG")
    options = parser.parse_args()

    peers = [peer(path) for peer, path in ((LiteLLM, options.litellm), (Smg, options.smg)) if path]
    gateways = [Loregate(settings=NO_EXTRACTION), *peers]
    with reported():
        rows = uvloop.run(measure(gateways, options.only or names, QUICK if options.quick else FULL))
    print(markdown([gateway.name for gateway in gateways], rows))
    if options.chart:
        options.chart.write_text(
            chart.svg([gateway.name for gateway in gateways], [r for r in rows if len(r.values) > 1])
        )


if __name__ == "__main__":
    main()
