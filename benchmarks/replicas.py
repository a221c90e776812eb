"""Two replicas against one, on PostgreSQL and Redis servers that this starts. The table goes to standard output.

The load, the mock provider and both stores share the machine with the replicas, so throughput doubles only where there
are cores to spare. CPU time per request shows what a second replica costs on any machine.
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from statistics import median

import aiohttp
import psutil
import pytest
import uvloop

from benchmarks import facts
from benchmarks.client import Target, connect
from benchmarks.gateways.loregate import NO_EXTRACTION, Loregate, enrol, new_user
from benchmarks.load import FULL, QUICK, SETTLE_SECONDS, Effort, drive, take_turns
from benchmarks.process import BenchmarkError, Server, answer_to
from benchmarks.table import MICROSECONDS, Row, Unit, markdown
from benchmarks.upstream import mock_upstream
from benchmarks.workloads import SMALL, Workload
from tests.support.services import Postgres, Redis

COLUMNS = {"two replicas": 2, "one replica": 1}
USERS = 4  # one user's turns are committed one after another
SECONDS = 4
WORKLOADS = (
    replace(SMALL, title="1 KB, no limits", key_options={}, concurrency=4),
    replace(SMALL, title="1 KB, every limit", concurrency=4),
    Workload("memory", "1 KB, memory on", characters=820, memories=50, key_options={}, concurrency=4),
)
FIGURES = (
    ("requests a second", Unit("", 1)),
    ("replicas' CPU per request", MICROSECONDS),
    ("stores' CPU per request", MICROSECONDS),
)


async def measure(postgres: Postgres, redis: Redis, effort: Effort) -> list[Row]:
    settings = f'database_url = "{postgres.new_database()}"\nredis_url = "{redis.url}"\n'
    gateway = Loregate(settings=f"{settings}{NO_EXTRACTION}recall_timeout_ms = 30000\n")
    stores = [Server("", psutil.Process(each.process.pid), 0) for each in (postgres, redis)]
    rows = []
    async with mock_upstream() as upstream, AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(gateway.start(upstream)) for _ in range(2)]
        for workload in WORKLOADS:
            print(f"Measuring {workload.title}", file=sys.stderr)
            sample = partial(_sample, await _users(servers[0], workload), stores, workload, SECONDS * effort.time_scale)
            await sample(servers)  # a warm-up
            samplers = {name: partial(sample, servers[:count]) for name, count in COLUMNS.items()}
            samples = await take_turns(samplers, effort.repeats)
            for place, (title, unit) in enumerate(FIGURES):
                values = {name: median(each[place] for each in samples[name]) for name in COLUMNS}
                rows.append(Row(f"{workload.title}: {title}", unit, values))
    return rows


async def _users(server: Server, workload: Workload) -> list[dict[str, str]]:
    users = dict([await new_user(server, workload.name, workload.key_options) for _ in range(USERS)])
    if workload.memories:
        await enrol(server, list(users))
        for headers in users.values():
            async with aiohttp.ClientSession(server.url, headers=headers) as http:
                for fact in facts.facts(workload.memories):
                    await answer_to("saving", http.post("/memory/v2/entries", json={"content": fact}))
    await asyncio.sleep(1)  # for the other replica to see the settings
    return list(users.values())


async def _sample(
    users: Sequence[dict[str, str]],
    stores: Sequence[Server],
    workload: Workload,
    seconds: float,
    servers: Sequence[Server],
) -> tuple[float, ...]:
    """Each user's connections are spread over the servers, as a load balancer would spread them."""
    workload = replace(workload, concurrency=workload.concurrency // len(servers))
    async with AsyncExitStack() as stack:
        targets = [Target("loregate", server, headers) for server in servers for headers in users]
        clients = [await stack.enter_async_context(connect(target, workload)) for target in targets]
        before, began = (_cpu(servers), _cpu(stores)), time.perf_counter()
        answers = sum(map(len, await asyncio.gather(*(drive(client, seconds) for client in clients))))
        took = time.perf_counter() - began
        await asyncio.sleep(SETTLE_SECONDS)
    return answers / took, (_cpu(servers) - before[0]) / answers, (_cpu(stores) - before[1]) / answers


def _cpu(servers: Sequence[Server]) -> float:
    return sum(server.cpu_seconds() for server in servers)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replicas", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short sample of each: a check, not a figure to quote")
    effort = QUICK if parser.parse_args().quick else FULL
    try:
        with Postgres() as postgres, Redis() as redis:
            print(markdown(list(COLUMNS), uvloop.run(measure(postgres, redis, effort))))
    except (BenchmarkError, pytest.skip.Exception) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
