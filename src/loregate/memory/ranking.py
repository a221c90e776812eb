"""Ranks the union of a caller's spaces: BM25 and the cosine, fused by score. Every row is scored, so it is exact."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from loregate.memory import terms
from loregate.memory.index import Floats, SpaceIndex
from loregate.memory.query import Query

_K1, _B = 1.2, 0.5
_KEYWORD_WEIGHT = 0.5
_IDENTIFIER_BONUS = 0.5
_VERBATIM_FLOOR_STEP = 0.10  # chatter is near to more questions than a fact is


class Part(NamedTuple):
    """An index, and which of its rows this search may return."""

    space: SpaceIndex
    allowed: NDArray[np.bool_]


class Ranked(Struct, frozen=True):
    seq: int
    score: float
    similarity: float | None  # None where the memory or the query has no vector
    keywords: list[str]
    relevant: bool

    def plausible(self, floor: float) -> bool:
        return self.relevant or bool(self.keywords) or (self.similarity or 0) >= floor * 0.6

    @property
    def why(self) -> str:
        reasons = [f"words: {', '.join(self.keywords)}"] if self.keywords else []
        reasons += [] if self.similarity is None else [f"meaning: {self.similarity:.2f}"]
        return "; ".join(reasons)


class _Matches(NamedTuple):
    """Each time that a row has a term of the query."""

    rows: NDArray[np.int64]
    terms: NDArray[np.int64]  # positions in the query
    counts: Floats


def rank(parts: Sequence[Part], query: Query, limit: int, floor: float) -> list[Ranked]:
    def joined(column: str) -> NDArray[Any]:
        return _join([part.space[column] for part in parts])

    allowed = _join([part.allowed for part in parts])
    if not (total := int(np.count_nonzero(allowed))):
        return []
    words, weights = list(query.words.values()), np.array(list(query.weights.values()), np.float32)
    matches = _matches(parts, np.array(list(query.words), np.uint32), allowed)
    spread = np.bincount(matches.terms, minlength=len(words))
    rarity = weights * np.log1p((total - spread + 0.5) / (spread + 0.5))
    lengths = joined("length")
    relative_length = lengths[matches.rows] / max(float(lengths.mean()), 1)
    gains = (
        rarity[matches.terms] * matches.counts * (_K1 + 1) / (matches.counts + _K1 * (1 - _B + _B * relative_length))
    )
    identifiers = np.array([terms.is_identifier(word) for word in words], np.bool_)
    gains *= _KEYWORD_WEIGHT / max(float(rarity.sum()), math.log1p(total))
    gains += _IDENTIFIER_BONUS * (identifiers * weights / np.maximum(spread, 1))[matches.terms]
    scores = np.bincount(matches.rows, gains, len(allowed)).astype(np.float32)

    cosines = None
    if query.vector:
        plain, centred = zip(*(part.space.cosines(query.vector) for part in parts), strict=True)
        cosines = _join(plain)
        scores += _join(centred)
    embedded = joined("scale") > 0 if query.vector else np.zeros(len(allowed), np.bool_)
    found = embedded & allowed
    found[matches.rows] = True
    scores[~found] = -np.inf

    best = _best(scores, joined("dated"), limit)
    matched: dict[int, list[int]] = {row: [] for row in best}
    chosen = np.zeros(len(allowed), np.bool_)
    chosen[best] = True
    among = chosen[matches.rows]
    for row, position in zip(matches.rows[among].tolist(), matches.terms[among].tolist(), strict=True):
        matched[row].append(position)
    seqs, verbatim, ranked = joined("seq"), joined("verbatim"), []
    for row, positions in matched.items():
        similarity = float(cosines[row]) if cosines is not None and embedded[row] else None
        keywords = [words[position] for position in sorted(positions)]
        relevant = _relevant(query, keywords, similarity, floor + _VERBATIM_FLOOR_STEP * bool(verbatim[row]))
        ranked.append(Ranked(int(seqs[row]), float(scores[row]), similarity, keywords, relevant))
    return ranked


def _relevant(query: Query, keywords: list[str], similarity: float | None, floor: float) -> bool:
    """Whether a hit is worth a place in a prompt."""
    if any(map(terms.is_identifier, keywords)) or (similarity is not None and similarity >= floor):
        return True
    asked = {word for term, word in query.words.items() if query.weights[term] == 1 and _is_telling(word)}
    met = len(asked.intersection(keywords))
    if similarity is not None:
        return met == len(asked) > 0 and similarity >= floor / 2
    return met > 0 and (2 * met >= len(asked) or (met >= 2 and 4 * met >= len(asked)))


def _is_telling(word: str) -> bool:
    return len(word) > 1 and not (word.isdigit() and len(word) < 4)


def _matches(parts: Sequence[Part], wanted: NDArray[np.uint32], allowed: NDArray[np.bool_]) -> _Matches:
    rows, positions, counts, start = [], [], [], 0
    for part in parts:
        for run in part.space.postings:
            first = run.terms.searchsorted(wanted)
            sizes = run.terms.searchsorted(wanted, "right") - first
            places = np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            rows.append(run.rows[places].astype(np.int64) + start)
            positions.append(np.repeat(np.arange(len(wanted)), sizes))
            counts.append(run.counts[places])
        start += part.space.size
    kept = allowed[_join(rows)]
    return _Matches(_join(rows)[kept], _join(positions)[kept], _join(counts)[kept].astype(np.float32))


def _best(scores: Floats, dated: NDArray[np.int64], limit: int) -> list[int]:
    """The newer of two equal scores comes first."""
    rows = np.argpartition(scores, -limit)[-limit:] if len(scores) > limit else np.arange(len(scores))
    rows = rows[scores[rows] > -np.inf]
    return list(rows[np.lexsort((dated[rows], scores[rows]))[::-1]].tolist())


def _join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
