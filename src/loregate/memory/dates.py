"""The dates that a message names, in English or as ISO dates."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from loregate.stamps import from_datetime

_MONTHS = {name[:3].lower(): number for number, name in enumerate(calendar.month_name) if name}
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"((?:19|20)\d\d)\b"
_LEAD = r"\b(in|during|of|since|last|early|late|mid)[ -]"
_ISO = re.compile(rf"(?<![\w-]){_YEAR}-(\d\d)(?:-(\d\d))?(?![\d-])")
_WORDED = re.compile(rf"(?:{_LEAD}|\b{_DAY} (?:of )?)?\b({_MONTH})\b\.?,? ?(?:{_DAY},? ?)?(?:{_YEAR})?")
_YEAR_ALONE = re.compile(_LEAD + _YEAR)
_RECENT = re.compile(r"\b(?:yesterday|last (?:night|week|weekend|month))\b")
# How many days ago each began and ended.
_DAYS_AGO = {
    "yesterday": (1, 0),
    "last night": (1, -1),
    "last weekend": (9, 0),
    "last week": (14, 0),
    "last month": (62, 0),
}
_YEARS_BACK = 30


class Span(NamedTuple):
    start: int
    end: int
    weight: float  # how surely the words are about when something was said


def named_in(text: str, today: datetime) -> list[Span]:
    """The first date of the text, in order of time. One with no year stands for that of every year."""
    text = text.lower()
    if found := _ISO.search(text):
        return _spans((int(found[1]),), int(found[2]), int(found[3] or 0))
    for found in _WORDED.finditer(text):
        lead, day_before, month, day_after, year = found.groups()
        if lead or day_before or day_after or year:  # "may" and "march" are also verbs
            years = (int(year),) if year else tuple(range(today.year - _YEARS_BACK, today.year + 1))
            return _spans(years, _MONTHS[month[:3]], int(day_before or day_after or 0))
    if found := _YEAR_ALONE.search(text):
        return [_span(datetime(int(found[2]), 1, 1, tzinfo=UTC), 365, 0.3)]
    if found := _RECENT.search(text):
        began, ended = _DAYS_AGO[found[0]]
        midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
        return [_span(midnight - timedelta(began), began - ended, 0.3)]
    return []


@lru_cache(maxsize=512)
def _spans(years: tuple[int, ...], month: int, day: int) -> list[Span]:
    spans = []
    for year in years:
        with suppress(ValueError):  # there is no such day
            days = 1 if day else calendar.monthrange(year, month)[1]
            spans.append(_span(datetime(year, month, day or 1, tzinfo=UTC), days, 1))
    return spans


def _span(start: datetime, days: int, weight: float) -> Span:
    return Span(from_datetime(start), from_datetime(start + timedelta(days)), weight)
