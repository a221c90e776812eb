"""Usage over a span of days, divided by purpose, model or key; and that of one request."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from loregate.errors import NotFound
from loregate.gateway.call import Purpose
from loregate.stamps import DAY, now
from loregate.storage import Connection, accounts, usage, usage_totals
from loregate.storage.usage import UsageRow
from loregate.storage.usage_totals import Dimension, Total

MOST_SERIES = 7  # as many as there are purposes
_MOST_ROUNDS_OF_A_REQUEST = 1000
_OF_MEMORY = (Purpose.EXTRACTION, Purpose.MEMORY_EMBEDDING, Purpose.CONDENSATION)


class Series(Struct, frozen=True):
    label: str
    totals: list[Total]

    def sum(self, measure: str) -> float:
        return sum(self.by_day(measure).values())

    def by_day(self, measure: str) -> dict[int, float]:
        sums: defaultdict[int, float] = defaultdict(int)
        for total in self.totals:
            sums[total.day] += getattr(total, measure)
        return sums


class Report(Struct, frozen=True):
    days: range
    everything: Series
    memory: Series  # the calls that the gateway made for memory's sake
    series: list[Series]  # the costliest first; the last may stand for all the rest


def report(connection: Connection, dimension: Dimension, day_count: int) -> Report:
    days = range(now() // DAY - day_count + 1, now() // DAY + 1)
    by_purpose = usage_totals.by_day(connection, "purpose", days[0])
    ranked = _ranked(by_purpose if dimension == "purpose" else usage_totals.by_day(connection, dimension, days[0]))
    named = ranked if len(ranked) <= MOST_SERIES else ranked[: MOST_SERIES - 1]
    series = [Series(_label(connection, dimension, each.label), each.totals) for each in named]
    if rest := ranked[len(named) :]:
        series.append(Series(f"{len(rest):,} others", [total for each in rest for total in each.totals]))
    memory = [total for total in by_purpose if total.name in _OF_MEMORY]
    return Report(days, Series("All", by_purpose), Series("Memory", memory), series)


def rounds_of(connection: Connection, request_id: str) -> list[UsageRow]:
    """In their order."""
    if rows := usage.page(connection, _MOST_ROUNDS_OF_A_REQUEST, 0, request_id=request_id):
        return rows[::-1]
    raise NotFound("There is no round with this request id.")


def purpose_label(purpose: str) -> str:
    words = purpose.replace("_", " ")
    return f"Memory: {words.removeprefix('memory ')}" if purpose in _OF_MEMORY else words.capitalize()


def _ranked(totals: Iterable[Total]) -> list[Series]:
    named: defaultdict[str, list[Total]] = defaultdict(list)
    for total in totals:
        named[total.name].append(total)
    series = [Series(name, each) for name, each in named.items()]
    return sorted(series, key=lambda each: (-each.sum("usd"), -each.sum("requests"), each.label))


def _label(connection: Connection, dimension: Dimension, name: str) -> str:
    if dimension != "key_id":
        return purpose_label(name) if dimension == "purpose" else name
    key = accounts.get_key(connection, name)
    return " · ".join(filter(None, (key.user_id, key.name or key.hint))) if key else "The gateway itself"
