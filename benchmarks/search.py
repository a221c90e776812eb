"""How quick memory is: loregate through HTTP with permissions checked, beside mem0 called as a library.

Both have the same embedder. No query is asked of a store twice, and each search includes embedding its query. Imports
are real. The stores that are searched are filled straight through each one's storage layer, going round a few thousand
generated texts and their real vectors, since embedding a million would take hours. The tables go to standard output.
"""

import argparse
import asyncio
import itertools
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import uvloop

from benchmarks import facts
from benchmarks.load import take_turns
from benchmarks.process import BenchmarkError, reported
from benchmarks.stores.base import Item, Store
from benchmarks.stores.loregate import LoregateStore, loregate_store
from benchmarks.stores.mem0 import add_mem0_option, mem0_store
from benchmarks.table import MEGABYTES, Row, Unit, markdown
from benchmarks.tools import MILLISECONDS
from benchmarks.upstream import Upstream, mock_upstream

LIMIT = 10
SPACE_SIZE = 1000
COLD_SPACES = 5
SEARCHES_IN_A_TURN = 20  # of loregate's; mem0 takes seconds over its one
IDLE_CHATS = 100
CHAT_PAUSE_SECONDS = 0.05

PER_SECOND = Unit("a second", 1)


@dataclass(frozen=True)
class Sizes:
    texts: int
    small: int
    large: int
    turns: int
    imported: int  # in each of three turns
    spaces: int
    index_cache_mb: int  # too little for all the spaces
    large_import: int


FULL = Sizes(2000, 10_000, 100_000, turns=7, imported=500, spaces=1000, index_cache_mb=128, large_import=5000)
QUICK = Sizes(300, 1000, 3000, turns=3, imported=50, spaces=30, index_cache_mb=4, large_import=500)


@dataclass(frozen=True)
class Run:
    upstream: Upstream
    stores: Sequence[Store]
    ours: LoregateStore
    sizes: Sizes
    texts: Sequence[str]
    questions: Iterator[str]

    async def search(self, store: Store, space: str) -> float:
        found = await store.search(space, next(self.questions), LIMIT)
        if len(found.matches) != LIMIT:
            raise BenchmarkError(f"{store.name} found {len(found.matches)} memories in {space}, not {LIMIT}")
        return found.seconds

    async def warm_medians(self, stores: Mapping[str, Store], space: str) -> dict[str, float]:
        async def turn(store: Store) -> list[float]:
            count = SEARCHES_IN_A_TURN if isinstance(store, LoregateStore) else 1
            return [await self.search(store, space) for _ in range(count)]

        samplers = {name: partial(turn, store) for name, store in stores.items()}
        await take_turns(samplers, 1)
        samples = await take_turns(samplers, self.sizes.turns)
        return {name: median(seconds for turn in turns for seconds in turn) for name, turns in samples.items()}


async def one_space(run: Run, size: int) -> Row:
    space = f"warm-{size}"
    for store in run.stores:
        await store.fill(space, run.texts, size)
    figures = await run.warm_medians({store.name: store for store in run.stores}, space)
    return Row(f"median search, {size:,} memories", MILLISECONDS, figures)


async def small(run: Run) -> list[Row]:
    """A space is cold when the running gateway has no index of it. Its rows may be in the system's file cache."""
    warm, firsts = await one_space(run, run.sizes.small), []
    for number in range(COLD_SPACES):
        await run.ours.fill(f"cold-{number}", run.texts, run.sizes.small)
        firsts.append(await run.search(run.ours, f"cold-{number}"))
    title = f"first search of a cold space of {run.sizes.small:,} (a peer's is warm)"
    return [warm, Row(title, MILLISECONDS, {**warm.values, run.ours.name: median(firsts)})]


async def large(run: Run) -> list[Row]:
    return [await one_space(run, run.sizes.large)]


async def importing(run: Run) -> list[Row]:
    items = [Item(text) for text in facts.facts(run.sizes.imported)]
    numbers = itertools.count()

    async def rate(store: Store) -> float:
        return len(items) / await store.add(f"import-{next(numbers)}", items)

    rates = await take_turns({store.name: partial(rate, store) for store in run.stores}, 3)
    return [Row("memories imported", PER_SECOND, {name: median(each) for name, each in rates.items()})]


async def many_spaces(run: Run) -> list[Row]:
    """One gateway holds every space, and another only the first."""
    sizes = run.sizes
    spaces = [f"space-{number}" for number in range(sizes.spaces)]
    settings = f"[memory]\nindex_cache_mb = {sizes.index_cache_mb}\n"
    async with loregate_store(run.upstream, settings) as crowded, loregate_store(run.upstream, settings) as alone:
        await alone.fill(spaces[0], run.texts, SPACE_SIZE)
        for space in spaces:
            await crowded.fill(space, run.texts, SPACE_SIZE)
        await run.search(crowded, spaces[0])
        before = crowded.server.rss_bytes()
        firsts, resident = [], []
        for space in spaces[1:]:
            firsts.append(await run.search(crowded, space))
            resident.append(crowded.server.rss_bytes())
        warm = await run.warm_medians({"crowded": crowded, "alone": alone}, spaces[0])
    among = f"{SPACE_SIZE:,} among {SPACE_SIZE * sizes.spaces:,} memories"
    grown = _pair(max(resident) - before, sizes.index_cache_mb * 2**20)
    return [
        Row(f"median search of {among}, against that space alone", MILLISECONDS, _pair(warm["crowded"], warm["alone"])),
        Row(f"median first search of {among}", MILLISECONDS, {"measured": median(firsts)}),
        Row("growth of RSS while every space is searched, against index_cache_mb", MEGABYTES, grown),
    ]


async def chats(run: Run) -> list[Row]:
    """Chats that recall from a space of their own, one at a time, against an upstream that answers at once."""

    async def chat() -> float:
        await asyncio.sleep(CHAT_PAUSE_SECONDS)
        return await run.ours.chat("chats", next(run.questions))

    await run.ours.fill("chats", run.texts, SPACE_SIZE)
    await chat()
    idle = [await chat() for _ in range(IDLE_CHATS)]
    items = [Item(text) for text in facts.facts(run.sizes.large_import)]
    upload = asyncio.create_task(run.ours.add("large-import", items))
    busy = []
    while not upload.done():
        busy.append(await chat())
    await upload
    title = f"chat with recall during an import of {len(items):,}, against none"
    return [
        Row(f"{name} {title}", MILLISECONDS, _pair(figure(busy), figure(idle)))
        for name, figure in (("median", median), ("95th percentile", _95th), ("slowest", max))
    ]


def _95th(samples: Sequence[float]) -> float:
    return quantiles(samples, n=20, method="inclusive")[-1]


def _pair(measured: float, reference: float) -> dict[str, float]:
    return {"measured": measured, "reference": reference}


Part = Callable[[Run], Awaitable[list[Row]]]
BESIDE_PEERS: dict[str, Part] = {"import": importing, "small": small, "large": large}
ON_ITS_OWN: dict[str, Part] = {"chats": chats, "spaces": many_spaces}


async def measure(names: Sequence[str], mem0: Path | None, sizes: Sizes) -> None:
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(mock_upstream())
        ours = await stack.enter_async_context(loregate_store(upstream))
        peers = [await stack.enter_async_context(mem0_store(mem0, upstream))] if mem0 else []
        run = Run(upstream, [ours, *peers], ours, sizes, facts.facts(sizes.texts), facts.questions())
        for parts, columns in ((BESIDE_PEERS, [s.name for s in run.stores]), (ON_ITS_OWN, ["measured", "reference"])):
            rows = []
            for name in filter(names.__contains__, parts):
                print(f"Measuring {name}", file=sys.stderr)
                rows += await parts[name](run)
            if rows:
                print(markdown(columns, rows), end="\n\n", flush=True)


def main() -> None:
    names = [*BESIDE_PEERS, *ON_ITS_OWN]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    add_mem0_option(parser)
    parser.add_argument("--only", action="append", choices=names, help="measure only this; may be repeated")
    parser.add_argument("--quick", action="store_true", help="small stores: a check, not a figure to quote")
    options = parser.parse_args()
    with reported():
        uvloop.run(measure(options.only or names, options.mem0, QUICK if options.quick else FULL))


if __name__ == "__main__":
    main()
