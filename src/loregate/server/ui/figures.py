"""Numbers and dates as people read them, and the geometry of a stacked bar chart."""

import math
from collections.abc import Callable

from msgspec import Struct

from loregate.gateway.usage_report import Report
from loregate.stamps import DAY, to_datetime

_GRID_STEPS = 4


def number(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:g}"


def usd(value: float) -> str:
    """One call costs a fraction of a cent."""
    if value == 0 or value >= 0.1:
        return f"${value:,.2f}"
    return "$" + f"{value:.{1 - math.floor(math.log10(value))}f}".rstrip("0").ljust(4, "0")


def day(stamp: int, year: bool = True) -> str:
    moment = to_datetime(stamp)
    return f"{moment.day} {moment:%b}" + f" {moment.year}" * year


class Bar(Struct, frozen=True):
    """In hundredths of the plot, so that the browser scales the bars and not the text."""

    x: float
    y: float
    height: float
    series: int
    title: str


class Chart(Struct, frozen=True):
    title: str
    bar_width: float
    bars: list[Bar]
    grid: list[tuple[float, str]]
    dates: list[tuple[float, str]]


def chart(report: Report, title: str, measure: str, shown: Callable[[float], str]) -> Chart:
    step = _round_up(max(report.everything.by_day(measure).values(), default=0) / _GRID_STEPS or 1)
    step = step if measure == "usd" else math.ceil(step)
    slot, values, bars = 100 / len(report.days), [each.by_day(measure) for each in report.series], []
    for column, each_day in enumerate(report.days):
        top = 100.0
        for index, series in enumerate(report.series):
            if value := values[index].get(each_day):
                height = 100 * value / (step * _GRID_STEPS)
                top -= height
                words = f"{day(each_day * DAY)} · {series.label}: {shown(value)}"
                bars.append(Bar(round((column + 0.14) * slot, 2), round(top, 2), round(height, 2), index, words))
    grid = [(100 - 100 * line / _GRID_STEPS, shown(step * line)) for line in range(_GRID_STEPS + 1)]
    columns = [len(report.days) * eighth // 8 for eighth in (1, 3, 5, 7)]
    dates = [(round((column + 0.5) * slot, 2), day(report.days[column] * DAY, year=False)) for column in columns]
    return Chart(title, round(slot * 0.72, 2), bars, grid, dates)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next((each * power for each in (1, 1.5, 2, 2.5, 4, 5) if each * power >= value), 10 * power)
