"""LoCoMo and PrefEval as spaces of things to remember, each with the questions that are asked of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from benchmarks.stores.base import Item
from benchmarks.wire import Json

ADVERSARIAL = 5  # LoCoMo's category of questions that have no answer

_TURN_ID = re.compile(r"D\d+:\d+")


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]


@dataclass(frozen=True)
class Space:
    name: str
    items: tuple[Item, ...]
    covers: tuple[frozenset[str], ...]  # for each item, the evidence that it stands for
    questions: list[Question]


def locomo_turns(samples: list[Json]) -> list[Space]:
    return [_locomo(f"turns-{number}", sample, _turns(sample)) for number, sample in enumerate(samples)]


def locomo_facts(samples: list[Json]) -> list[Space]:
    return [_locomo(f"facts-{number}", sample, _facts(sample)) for number, sample in enumerate(samples)]


def prefeval(topics: dict[str, list[Json]]) -> list[Space]:
    """A space holds one preference from each topic. A topic that has run out starts again, but is not asked again."""
    spaces = []
    for number in range(max(map(len, topics.values()))):
        items = tuple(Item(pairs[number % len(pairs)]["preference"]) for pairs in topics.values())
        asked = [(topic, pairs[number]) for topic, pairs in topics.items() if number < len(pairs)]
        questions = [Question(pair["question"], frozenset([topic])) for topic, pair in asked]
        spaces.append(Space(f"preferences-{number}", items, tuple(frozenset([topic]) for topic in topics), questions))
    return spaces


def _locomo(name: str, sample: Json, labelled: Iterator[tuple[Item, frozenset[str]]]) -> Space:
    items, covers = zip(*labelled, strict=True)
    asked = [
        Question(qa["question"], _turn_ids(qa["evidence"])) for qa in sample["qa"] if qa["category"] != ADVERSARIAL
    ]
    return Space(name, items, covers, [question for question in asked if question.evidence])


def _turns(sample: Json) -> Iterator[tuple[Item, frozenset[str]]]:
    for session, date in _sessions(sample):
        for turn in sample["conversation"][session]:
            photo = f" [photo: {caption}]" if (caption := turn.get("blip_caption")) else ""
            yield Item(turn["text"] + photo, date, session, turn["speaker"]), _turn_ids(turn["dia_id"])


def _facts(sample: Json) -> Iterator[tuple[Item, frozenset[str]]]:
    for session, date in _sessions(sample):
        for facts in sample["observation"].get(f"{session}_observation", {}).values():
            yield from ((Item(text, date, session), _turn_ids(evidence)) for text, evidence in facts)


def _sessions(sample: Json) -> Iterator[tuple[str, datetime]]:
    conversation = sample["conversation"]
    for name in filter(re.compile(r"session_\d+").fullmatch, conversation):
        yield name, datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)


def _turn_ids(evidence: str | list[str]) -> frozenset[str]:
    """The set writes several ids now as a list, now in one string."""
    return frozenset(_TURN_ID.findall(str(evidence)))
