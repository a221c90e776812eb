"""The labelled conversations, and how stored facts are judged against their labels."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

Label = list[str]


class Conversation(Struct, frozen=True, forbid_unknown_fields=True):
    """The data file explains the fields."""

    name: str
    turns: list[tuple[str, str]]  # what the user says, and the reply
    wanted: list[Label] = []
    allowed: list[Label] = []
    never: list[Label] = []
    known: list[str] = []
    outdated: list[str] = []


class Verdict(Struct, frozen=True):
    conversation: Conversation
    stored: list[str]
    unwanted: list[str]
    missed: list[Label]
    stale: list[str]  # outdated, yet still active
    lost: list[str]  # still true, yet no longer active


def parts() -> dict[str, list[Conversation]]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, list[Conversation]])


def judge(conversation: Conversation, active: Sequence[str], today: date) -> Verdict:
    """`active` is all that memory holds after a conversation that took place `today`."""

    def fits(fact: str, *labels: Label) -> bool:
        return any(all(re.search(_dated(each, today), fact, re.IGNORECASE) for each in label) for label in labels)

    stored = list(active)
    for fact in {*conversation.known, *conversation.outdated}.intersection(stored):
        stored.remove(fact)
    welcome = [*conversation.wanted, *conversation.allowed]
    good = [fact for fact in stored if fits(fact, *welcome) and not fits(fact, *conversation.never)]
    return Verdict(
        conversation,
        stored,
        unwanted=[fact for fact in stored if fact not in good],
        missed=[label for label in conversation.wanted if not any(fits(fact, label) for fact in good)],
        stale=[fact for fact in conversation.outdated if fact in active],
        lost=[fact for fact in conversation.known if fact not in active],
    )


def _dated(pattern: str, today: date) -> str:
    def spellings(found: re.Match[str]) -> str:
        day = today + timedelta(days=int(found[1]))
        number, month = rf"\b0?{day.day}(?:st|nd|rd|th)?\b", rf"{day:%b}\w*\.?"
        return f"(?:{day.isoformat()}|{number} (?:of )?{month}|{month} {number})"

    return re.sub(r"<day([+-]\d+)>", spellings, pattern)
