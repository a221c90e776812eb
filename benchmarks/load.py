"""Bounded load, and what it costs a gateway.

On a shared machine throughput says little. The figure here is CPU time per request, and the gateways take turns,
so that a noisy minute falls on all of them.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.client import Client, Target, connect
from benchmarks.workloads import Workload

WARM_UP_SECONDS = 2
SETTLE_SECONDS = 0.2


@dataclass(frozen=True)
class Effort:
    repeats: int
    time_scale: float  # multiplies each workload's seconds


FULL = Effort(repeats=3, time_scale=1)
QUICK = Effort(repeats=1, time_scale=0.3)


async def drive(client: Client, seconds: float) -> list[float]:
    """Keep `concurrency` requests in flight, and let the last ones finish. Returns each one's time to first text."""
    deadline = time.monotonic() + seconds
    waits: list[float] = []

    async def keep_asking() -> None:
        while time.monotonic() < deadline:
            waits.append(await client.ask())

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(client.workload.concurrency):
                group.create_task(keep_asking())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return waits


async def cpu_per_request(targets: Sequence[Target], workload: Workload, effort: Effort) -> dict[str, float]:
    """Each target's median CPU seconds per request, after a warm-up that pays for its lazy imports and caches."""
    for target in targets:
        await _cpu_sample(target, workload, WARM_UP_SECONDS)
    seconds = workload.seconds * effort.time_scale
    samplers = {target.name: partial(_cpu_sample, target, workload, seconds) for target in targets}
    return medians(await take_turns(samplers, effort.repeats))


async def _cpu_sample(target: Target, workload: Workload, seconds: float) -> float:
    async with connect(target, workload) as client:
        before = target.server.cpu_seconds()
        answers = await drive(client, seconds)
        # Work that the gateway puts off until just after its answer counts too.
        await asyncio.sleep(SETTLE_SECONDS)
        return (target.server.cpu_seconds() - before) / len(answers)


async def take_turns[T](samplers: Mapping[str, Callable[[], Awaitable[T]]], repeats: int) -> dict[str, list[T]]:
    """Call each sampler `repeats` times, one at a time, with a different one going first in each pass."""
    names = list(samplers)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(await samplers[name]())
    return samples


def medians[T](samples: Mapping[str, list[T]], figure: Callable[[T], float] = float) -> dict[str, float]:
    return {name: median(map(figure, values)) for name, values in samples.items()}
