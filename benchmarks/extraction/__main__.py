"""Scores extraction by a model on model-labelled conversations: the facts that end up stored, and the prompt's size."""

import argparse
import os
import statistics
import sys
from collections.abc import Sequence

import uvloop

from benchmarks.extraction.conversations import Conversation, parts
from benchmarks.extraction.run import Endpoint, Outcome, outcomes
from benchmarks.process import BenchmarkError, reported
from benchmarks.upstream import UPSTREAM_KEY


async def measure(endpoint: Endpoint, conversations: Sequence[Conversation]) -> list[Outcome]:
    results = []
    async for outcome in outcomes(endpoint, conversations):
        print(account(outcome), file=sys.stderr)
        results.append(outcome)
    return results


def account(outcome: Outcome) -> str:
    verdict = outcome.verdict
    details = {
        "stored": [fact for fact in verdict.stored if fact not in verdict.unwanted],
        "unwanted": verdict.unwanted,
        "missed": verdict.missed,
        "not superseded": verdict.stale,
        "wrongly superseded": verdict.lost,
        "failed": outcome.failures,
    }
    lines = [f"  {title}: {item!r}" for title, items in details.items() for item in items]
    return "\n".join([verdict.conversation.name, *lines])


def summary(results: Sequence[Outcome]) -> str:
    answered = [each for outcome in results for each in outcome.rounds if each["status"] == 200]
    if not (sizes := [each["input_tokens"] for each in answered]):
        raise BenchmarkError("The endpoint answered no call. Check --url, --model and --api-key-env.")
    verdicts = [each.verdict for each in results]
    wanted = sum(len(each.conversation.wanted) for each in verdicts)
    outdated = sum(len(each.conversation.outdated) for each in verdicts)
    known = sum(len(each.conversation.known) for each in verdicts)
    stored = sum(len(each.stored) for each in verdicts)
    found = wanted - sum(len(each.missed) for each in verdicts)
    estimated = " (estimated)" if any(each["estimated"] for each in answered) else ""
    rows = {
        "recall of wanted facts": f"{found} of {wanted} ({found / wanted:.2f})",
        "unwanted facts, of those stored": f"{sum(len(each.unwanted) for each in verdicts)} of {stored}",
        "outdated facts superseded": f"{outdated - sum(len(each.stale) for each in verdicts)} of {outdated}",
        "true facts wrongly superseded": f"{sum(len(each.lost) for each in verdicts)} of {known}",
        "conversations whose extraction failed": f"{sum(bool(each.failures) for each in results)} of {len(results)}",
        "prompt tokens, median": f"{statistics.median(sizes):.0f}{estimated}",
    }
    return "\n".join(["| measure | result |", "| --- | ---: |", *(f"| {key} | {rows[key]} |" for key in rows)])


def variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise argparse.ArgumentTypeError(f"the variable {name} is not set")


def main() -> None:
    labelled = parts()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible endpoint, with its /v1")
    parser.add_argument("--model", required=True, metavar="NAME", help="the model's name there")
    parser.add_argument("--api-key-env", type=variable, dest="key", metavar="VARIABLE", help="holds the endpoint's key")
    parser.add_argument("--part", choices=[*labelled, "all"], default="all")
    options = parser.parse_args()

    endpoint = Endpoint(options.url, options.model, options.key or UPSTREAM_KEY)
    conversations = [each for part in labelled if options.part in (part, "all") for each in labelled[part]]
    with reported():
        print(summary(uvloop.run(measure(endpoint, conversations))))


if __name__ == "__main__":
    main()
