"""What it costs to offer the memory tools to a model that does not call them.

The time to the first token, beside the plain relay's, against a provider that takes 100 ms to its own. The table goes
to standard output.
"""

import argparse
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import uvloop

from benchmarks.client import Client, connect
from benchmarks.gateways.loregate import Loregate, administer
from benchmarks.load import medians, take_turns
from benchmarks.process import BenchmarkError, Server, reported
from benchmarks.table import Row, Unit, markdown
from benchmarks.upstream import Script, Upstream, mock_upstream
from benchmarks.wire import PROTOCOLS
from benchmarks.workloads import Workload

OFFERED, PLAIN = "tools offered", "plain relay"
POLICIES = {OFFERED: "store_and_recall", PLAIN: "none"}
SCRIPT = Script(first_token_ms=100)
WARM_UP_REQUESTS = 5
OUTPUT_CAP = 8192

MILLISECONDS = Unit("ms", 1e3, decimals=1)
CALLS = Unit("calls", 1, decimals=2)


async def compare(gateway: Loregate, server: Server, upstream: Upstream, workload: Workload, count: int) -> list[Row]:
    """One request at a time, the two kinds in turn, and each the start of a new conversation."""
    calls: Counter[str] = Counter()

    async def sample(name: str, client: Client) -> float:
        before = await upstream.counts()
        seconds = await client.ask()
        made = await upstream.counts() - before
        if bool(made["with_tools"]) != (name == OFFERED):
            raise BenchmarkError(f"{name}, {workload.title}: {made['with_tools']} model calls had tools")
        calls[name] += made["calls"]
        return seconds

    async with AsyncExitStack() as stack:
        samplers = {}
        for name, policy in POLICIES.items():
            own = replace(workload, headers={"x-loregate-memory-policy": policy}, variants=WARM_UP_REQUESTS + count)
            client = await stack.enter_async_context(connect(await gateway.target(server, own), own))
            samplers[name] = partial(sample, name, client)
        await take_turns(samplers, WARM_UP_REQUESTS)
        calls.clear()
        waits = await take_turns(samplers, count)
    return [
        Row(f"first token: {workload.title}", MILLISECONDS, medians(waits)),
        Row(f"model calls per request: {workload.title}", CALLS, {name: calls[name] / count for name in POLICIES}),
    ]


async def measure(count: int) -> list[Row]:
    gateway, rows = Loregate(memory=True), []
    async with mock_upstream() as upstream, gateway.start(upstream) as server:
        await upstream.play(SCRIPT)
        settings = await administer(server, "GET", "/memory/v2/settings")
        await administer(server, "PUT", "/memory/v2/settings", settings | {"mode": "tools"})
        for protocol in PROTOCOLS:
            cap = {"max_output_tokens" if protocol.name == "responses" else "max_tokens": OUTPUT_CAP}
            workload = Workload("tools", protocol.name, protocol, stream=True, script=SCRIPT, fields=cap)
            rows += await compare(gateway, server, upstream, workload, count)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tools", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few requests of each: a check, not a figure to quote")
    options = parser.parse_args()
    with reported():
        rows = uvloop.run(measure(5 if options.quick else 50))
    print(markdown(list(POLICIES), rows))


if __name__ == "__main__":
    main()
