"""Ranks the union of a caller's spaces. Every row is scored by itself; the best then gain from their surroundings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from loregate.memory import keywords, surroundings, terms
from loregate.memory.dates import Span
from loregate.memory.index import Floats
from loregate.memory.query import Query
from loregate.memory.surroundings import Rows
from loregate.memory.union import Part, Union, join
from loregate.stamps import DAY

# Beside a cosine's weight of 1.
_KEYWORDS, _IDENTIFIER, _DATE, _SPEAKER = 2 / 3, 1.0, 2 / 3, 1 / 3
_NEAR_DATE = 0.6  # what happened is often told within the week after
_CANDIDATES = 200
_FLOOR_BY_SIZE = 0.22  # for each tenfold, from a hundred memories
_VERBATIM_FLOOR_STEP = 0.10  # chatter is near to more questions than a fact is


class Ranked(Struct, frozen=True):
    seq: int
    score: float
    similarity: float | None  # None where the memory or the query has no vector
    keywords: list[str]
    relevant: bool
    other_reasons: list[str]

    def plausible(self, floor: float) -> bool:
        return self.relevant or bool(self.keywords) or (self.similarity or 0) >= floor * 0.6

    @property
    def why(self) -> str:
        reasons = [f"words: {', '.join(self.keywords)}"] if self.keywords else []
        reasons += [] if self.similarity is None else [f"meaning: {self.similarity:.2f}"]
        return "; ".join([*reasons, *self.other_reasons]) or "its conversation"


def rank(parts: Sequence[Part], query: Query, limit: int, floor: float, *, relevant_only: bool) -> list[Ranked]:
    union = Union(parts)
    if not union.total:
        return []
    # The more memories there are, the nearer the best of them comes to any question by chance.
    floor *= 1 + min(max(_FLOOR_BY_SIZE * math.log10(union.total / 100), -0.15), 0.10)
    matches, size = keywords.match(union, query), len(union.allowed)
    cosines = meaning = np.zeros(size, np.float32)
    embedded = np.zeros(size, np.bool_)
    if query.vector:
        plain, centred = zip(*(part.space.cosines(query.vector) for part in parts), strict=True)
        cosines, meaning, embedded = join(plain), join(centred), union["scale"] > 0
    own = meaning.copy()
    np.add.at(own, matches.rows, _KEYWORDS * matches.gains)
    scores = own.copy()
    np.add.at(scores, matches.rows, _IDENTIFIER * matches.exact)
    dated = _dated(union["dated"], query.dates) if query.dates else None
    if dated is not None:
        scores += _DATE * dated
    found = union.allowed & (cosines >= floor if relevant_only else embedded)
    found[matches.rows] = True

    rows = np.flatnonzero(found)
    if len(rows) > (most := max(_CANDIDATES, limit)):
        rows = rows[np.argpartition(scores[rows], -most)[-most:]]
    rows = surroundings.with_neighbours(union, rows)
    spoke = (union["speaker"][rows, None] == np.array(list(query.words), np.uint32)).any(axis=1)
    spoke &= union["verbatim"][rows]
    around = surroundings.gains(union, query, rows, matches, meaning, own)
    totals = scores[rows] + around + _SPEAKER * spoke
    order = np.lexsort((union["dated"][rows], totals))[::-1]  # the newer of two equal scores comes first

    asked = {word for term, word in query.words.items() if query.weights[term] == 1 and _is_telling(word)}
    ranked: list[Ranked] = []
    for at, row, cosine, words in _in_order(order, rows, cosines, matches, list(query.words.values()), limit):
        similarity = cosine if embedded[row] else None
        relevant = _relevant(asked, words, similarity, floor + _VERBATIM_FLOOR_STEP * bool(union["verbatim"][row]))
        if relevant or not relevant_only:
            signals = {
                "date": dated is not None and dated[row],
                "speaker": spoke[at],
                "its conversation": around[at] > 0.1,
            }
            reasons = [name for name, counted in signals.items() if counted]
            ranked.append(Ranked(int(union["seq"][row]), float(totals[at]), similarity, words, relevant, reasons))
            if len(ranked) == limit:
                break
    return ranked


def _dated(moments: NDArray[np.int64], spans: list[Span]) -> Floats:
    edges = np.array([(span.start - DAY, span.start, span.end, span.end + 7 * DAY) for span in spans], np.int64)
    levels = np.array([_NEAR_DATE, 1, _NEAR_DATE, 0], np.float32) * spans[0].weight
    return levels[(edges.ravel().searchsorted(moments, "right") - 1) % 4]


def _in_order(
    order: Rows, rows: Rows, cosines: Floats, matches: keywords.Matches, words: list[str], expected: int
) -> Iterator[tuple[int, int, float, list[str]]]:
    """Each candidate's place, row, cosine and matching words. Those beyond the `expected` are seldom asked for."""
    for places in (order[:expected], order[expected:]):
        chosen = np.zeros(len(cosines), np.bool_)
        chosen[some := rows[places]] = True
        among = chosen[matches.rows]
        found: dict[int, list[str]] = {}
        for position, row in sorted(set(zip(matches.terms[among].tolist(), matches.rows[among].tolist(), strict=True))):
            found.setdefault(row, []).append(words[position])
        for at, row, cosine in zip(places.tolist(), some.tolist(), cosines[some].tolist(), strict=True):
            yield at, row, cosine, found.get(row, [])


def _relevant(asked: set[str], words: list[str], similarity: float | None, floor: float) -> bool:
    """Whether a hit is worth a place in a prompt."""
    if (similarity is not None and similarity >= floor) or any(map(terms.is_identifier, words)):
        return True
    met = len(asked.intersection(words))
    if similarity is not None:
        return met == len(asked) > 0 and similarity >= floor * 0.6
    return met > 0 and (2 * met >= len(asked) or (met >= 2 and 4 * met >= len(asked)))


def _is_telling(word: str) -> bool:
    return len(word) > 1 and not (word.isdigit() and len(word) < 4)
