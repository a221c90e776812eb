"""What recall finds, and what it leaves alone: loregate through its HTTP API, beside mem0 with the same embedder.

LoCoMo recall@10 is the mean share of a question's evidence turns that the top ten results cover, for the questions of
categories 1 to 4, with a space for each conversation. PrefEval hit@3 is the share of requests whose own preference is
in the top three, in a space that holds one preference from each topic. The last rows count the questions that recall
anything as a chat would: each set's own, and model-labelled coding questions, put to five of its spaces.
The table goes to standard output.
"""

import argparse
import json
import sys
import tomllib
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import uvloop

from benchmarks import datasets
from benchmarks.datasets import Space
from benchmarks.process import reported
from benchmarks.stores.base import Store
from benchmarks.stores.loregate import LoregateStore, loregate_store
from benchmarks.stores.mem0 import Mem0Store, add_mem0_option, mem0_store
from benchmarks.table import Row, Unit, markdown
from benchmarks.upstream import mock_upstream

UNRELATED = tomllib.loads(Path(__file__).with_name("coding_questions.toml").read_text("utf-8"))["questions"]
SPACES_ASKED_UNRELATED = 5
TURNS, FACTS, PREFERENCES, RELEVANCE = "turns", "facts", "preferences", "relevance"

SCORE = Unit("", 1, decimals=3)
PERCENT = Unit("%", 100, decimals=1)


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    metric: str
    limit: int
    spaces: Sequence[Space]


async def coverage(store: Store, suite: Suite) -> float:
    shares = []
    for space in suite.spaces:
        for question in space.questions:
            found = await store.search(space.name, question.text, suite.limit)
            covered = {label for match in found.matches for label in space.covers[match.position]}
            shares.append(len(question.evidence & covered) / len(question.evidence))
    return mean(shares)


async def recalling(store: Store, asked: Sequence[tuple[Space, str]], *, wanted: bool, misses: bool) -> float:
    """The share of the questions that recall anything. `misses` prints those that do the opposite of what is wanted."""
    recalled = 0
    for space, question in asked:
        matches = (await store.search(space.name, question, 1, relevant_only=True)).matches
        recalled += bool(matches)
        if misses and bool(matches) != wanted:
            print(f"{'nothing' if wanted else 'unwanted'}, {space.name}: {question!r:.200}", file=sys.stderr)
            for match in matches or (await store.search(space.name, question, 1)).matches:
                print(f"    {space.items[match.position].text!r:.200} ({match.why})", file=sys.stderr)
    return recalled / len(asked)


async def relevance_rows(stores: Sequence[Store], suite: Suite, misses: bool) -> list[Row]:
    unrelated = [(space, text) for space in suite.spaces[:SPACES_ASKED_UNRELATED] for text in UNRELATED]
    real = [(space, question.text) for space in suite.spaces for question in space.questions]
    rows = []
    for title, asked, wanted in (("coding questions", unrelated, False), ("real questions", real, True)):
        shares = {s.name: await recalling(s, asked, wanted=wanted, misses=misses and s is stores[0]) for s in stores}
        rows.append(Row(f"{suite.title}: {title} that recall anything, of {len(asked):,}", PERCENT, shares))
    return rows


async def measure(suites: Sequence[Suite], names: Sequence[str], mem0: Path | None, misses: bool) -> list[Row]:
    ranking, relevance = [], []
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(mock_upstream())
        starts = [loregate_store(upstream), *([mem0_store(mem0, upstream)] if mem0 else [])]
        stores = [await stack.enter_async_context(start) for start in starts]
        for suite in suites:
            ranked, gated = suite.name in names, RELEVANCE in names and suite.name != TURNS
            if not (ranked or gated):
                continue
            print(f"Measuring {suite.title}", file=sys.stderr)
            for store in stores:
                for space in suite.spaces:
                    await store.add(space.name, space.items)
            if ranked:
                scores = {store.name: await coverage(store, suite) for store in stores}
                ranking.append(Row(f"{suite.title}: {suite.metric}@{suite.limit}", SCORE, scores))
            if gated:
                relevance += await relevance_rows(stores, suite, misses)
    return ranking + relevance


def json_file(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path} as JSON: {error}") from error


def main() -> None:
    names = [TURNS, FACTS, PREFERENCES, RELEVANCE]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    file = {"type": json_file, "metavar": "FILE", "required": True}
    parser.add_argument("--locomo", **file, help="conversations, as in locomo10.json of snap-research/LoCoMo")
    parser.add_argument("--prefeval", **file, help="{topic: [{preference, question}]}, from amazon-science/PrefEval")
    add_mem0_option(parser)
    parser.add_argument("--only", action="append", choices=names, help="measure only this; may be repeated")
    parser.add_argument("--misses", action="store_true", help="print loregate's misses in the last rows, and why")
    options = parser.parse_args()
    try:
        suites = [
            Suite(TURNS, "LoCoMo, verbatim turns", "recall", 10, datasets.locomo_turns(options.locomo)),
            Suite(FACTS, "LoCoMo, facts", "recall", 10, datasets.locomo_facts(options.locomo)),
            Suite(PREFERENCES, "PrefEval", "hit", 3, datasets.prefeval(options.prefeval)),
        ]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        parser.error(f"--locomo or --prefeval does not have its data set's shape: {error!r}")
    with reported():
        rows = uvloop.run(measure(suites, options.only or names, options.mem0, options.misses))
    print(markdown([LoregateStore.name, *([Mem0Store.name] if options.mem0 else [])], rows, ratios=False))


if __name__ == "__main__":
    main()
