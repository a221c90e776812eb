"""A date as a person or a spreadsheet writes it. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from loregate.errors import Unprocessable
from loregate.stamps import from_datetime, to_datetime

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d\d(?:\d\d)?|\d\d?[-.]\d\d?[-.]\d{{4}}"
    rf"|{_DAY}[ -]{_MONTH},?[ -]\d{{4}}|{_MONTH} {_DAY},? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?(?: ?(?:z\b|utc\b|[+-]\d\d:?\d\d))?"
PATTERN = rf"(?i:(?:{_DATE})(?:(?:t|,? )(?:{_TIME}))?)"

_PARTS = re.compile(rf"(?i)({_DATE})(?:(?:t|,? )({_TIME}))?")
_DATES = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y")
_TIMES = [
    clock + zone for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p") for zone in ("", "%z")
]


def parse(written: str) -> datetime:
    """A time without a zone is UTC."""
    written = " ".join(written.split())
    with suppress(ValueError, OverflowError):
        return to_datetime(from_datetime(datetime.fromisoformat(written)))
    readings = set[datetime]()
    if parts := _PARTS.fullmatch(written):
        date = " ".join(re.findall(r"\d+|(?<![a-z\d])[a-z]{3}", parts[1].lower()))
        time = (parts[2] or "0:00").upper().replace(" ", "").replace("UTC", "Z")
        day_first = re.match(r"\d\d?\.", written)  # nobody puts the month first with dots
        days = _readings(date, ["%d %m %Y"] if day_first else list(_DATES))
        readings = {datetime.combine(day, at.timetz()) for day in days for at in _readings(time, _TIMES)}
    if len(readings) == 1:
        return readings.pop()
    problem = (
        "could have the day or the month first" if readings else "is not a date with a day, a month and a full year"
    )
    raise Unprocessable(f'"{written[:40]}" {problem}: write it as YYYY-MM-DD.')


def _readings(text: str, forms: list[str]) -> list[datetime]:
    found = []
    for form in forms:
        with suppress(ValueError):
            moment = datetime.strptime(text, form)  # noqa: DTZ007
            found.append(moment.replace(tzinfo=moment.tzinfo or UTC))
    return found
