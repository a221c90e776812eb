"""Figures as a Markdown table. The first column of figures is the subject, and is given as a ratio to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MISSING = "n/a"


@dataclass(frozen=True)
class Unit:
    symbol: str
    scale: float  # from seconds or bytes
    decimals: int = 0

    def format(self, value: float) -> str:
        return f"{value * self.scale:,.{self.decimals}f} {self.symbol}".rstrip()


MICROSECONDS = Unit("µs", 1e6)
SECONDS = Unit("s", 1, decimals=2)
MEGABYTES = Unit("MB", 1e-6)


@dataclass(frozen=True)
class Row:
    title: str
    unit: Unit
    values: Mapping[str, float]  # by column; a peer that cannot do the work is left out


def markdown(columns: Sequence[str], rows: Sequence[Row], *, ratios: bool = True) -> str:
    subject, peers = columns[0], columns[1:] if ratios else []
    header = ["work", *columns, *(f"{subject} / {peer}" for peer in peers)]
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    for row in rows:
        figures = [row.unit.format(row.values[name]) if name in row.values else MISSING for name in columns]
        compared = [_ratio(row.values.get(subject), row.values.get(peer)) for peer in peers]
        lines.append([row.title, *figures, *compared])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _ratio(ours: float | None, theirs: float | None) -> str:
    if not ours or not theirs:
        return MISSING
    return f"1/{theirs / ours:.1f}" if theirs >= 2 * ours else f"{ours / theirs:.2f}"
