"""BM25 over the union of some spaces."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loregate.memory import terms
from loregate.memory.index import Floats
from loregate.memory.query import Query
from loregate.memory.union import Union, join

_K1, _B = 1.2, 0.5
_TYPO_WEIGHT = 0.7
_MOST_TYPOS = 3


class Matches(NamedTuple):
    """Each time that a row has a term of the query."""

    rows: NDArray[np.int64]
    terms: NDArray[np.int64]  # positions in the query
    gains: Floats  # a row that has every term once gains about 1 in all
    exact: Floats  # the share of an identifier that this row has: 1 where no other row has it


def match(union: Union, query: Query) -> Matches:
    words, weights = list(query.words.values()), np.array(list(query.weights.values()), np.float32)
    wanted = np.array(list(query.words), np.uint32)
    rows, positions, counts = _postings(union, wanted, np.arange(len(wanted)))
    spread = np.bincount(positions, minlength=len(words))
    worth = weights.copy()
    unknown = [
        at for at, word in enumerate(words) if not spread[at] and weights[at] == 1 and terms.may_be_mistyped(word)
    ]
    if mistyped := sorted(unknown, key=lambda at: -len(words[at]))[:_MOST_TYPOS]:
        near = [np.frombuffer(terms.corrections(words[at]), np.uint32) for at in mistyped]
        guessed = _postings(union, join(near), np.repeat(mistyped, [len(each) for each in near]))
        rows, positions, counts = join([rows, guessed[0]]), join([positions, guessed[1]]), join([counts, guessed[2]])
        spread = np.bincount(positions, minlength=len(words)).clip(max=union.total)
        worth[mistyped] *= _TYPO_WEIGHT
    rarity = np.log1p((union.total - spread + 0.5) / (spread + 0.5))
    worth *= rarity / max(float(weights @ rarity), math.log1p(union.total))
    lengths = union["length"]
    damping = _K1 * (1 - _B + _B / max(float(lengths.mean()), 1) * lengths[rows])
    identifiers = np.array([terms.is_identifier(word) for word in words], np.bool_)
    exact = (identifiers * weights / np.maximum(spread, 1)).astype(np.float32)
    return Matches(rows, positions, worth[positions] * counts * (_K1 + 1) / (counts + damping), exact[positions])


def _postings(
    union: Union, wanted: NDArray[np.uint32], labels: Sequence[int] | NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """The allowed rows that have each term, the term's label, and how often they have it."""
    rows, labelled, counts = [], [], []
    for start, index in union.indexes:
        for run in index.postings:
            first = run.terms.searchsorted(wanted)
            sizes = run.terms.searchsorted(wanted, "right") - first
            places = np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            rows.append(run.rows[places].astype(np.int64) + start)
            labelled.append(np.repeat(labels, sizes))
            counts.append(run.counts[places])
    kept = union.allowed[join(rows)]
    return join(rows)[kept], join(labelled)[kept], join(counts)[kept].astype(np.float32)
