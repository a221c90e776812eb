"""What a memory's conversation adds to its score: an answer often lacks the words of the question that it answers."""

import numpy as np
from numpy.typing import NDArray

from loregate.memory.index import NO_ROW, Floats
from loregate.memory.keywords import Matches
from loregate.memory.query import Query
from loregate.memory.union import Union

Rows = NDArray[np.int64]

_CONVERSATION = 1 / 3  # of the way to the best that the conversation has, in meaning and for each word
_WINDOW = 2 / 3  # for the query's words within two turns
_ANSWER = 1 / 3  # of the score of a question just before
_WHEN = 1 / 3
_BREVITY = 1 / 6  # "Sounds good!" is near to everything, and says nothing
_FULL_TERMS = 30
# Messages that average this many terms stand by themselves, and gain nothing from their neighbours.
_SHORT_TERMS, _LONG_TERMS = 30, 60


def with_neighbours(union: Union, rows: Rows) -> Rows:
    near = np.concatenate([union["previous"][rows], union["next"][rows]])
    near = near[near != NO_ROW]
    return np.union1d(rows, near[union.allowed[near]]) if len(near) else rows


def gains(union: Union, query: Query, rows: Rows, matches: Matches, meaning: Floats, scores: Floats) -> Floats:
    """For each of `rows`, from among them. `meaning` and `scores` are those of every row."""
    conversation = union["conversation"][rows]
    if not conversation.any():
        return np.zeros(len(rows), np.float32)
    # A row that is not among them, and `NO_ROW`, lead to a last line of zeros.
    place = np.full(len(scores) + 1, len(rows), np.int32)
    place[rows] = np.arange(len(rows))
    by_term = np.zeros((len(rows) + 1, len(query.words)), np.float32)
    by_term[place[matches.rows], matches.terms] = matches.gains
    by_term[-1] = 0
    own = np.column_stack([meaning[rows], by_term[:-1]])
    order = np.argsort(conversation)
    opens = np.append(True, np.diff(conversation[order]) != 0) | (conversation[order] == 0)
    added = np.empty(len(rows), np.float32)
    added[order] = np.maximum.reduceat(own[order], np.flatnonzero(opens)).sum(axis=1)[opens.cumsum() - 1]
    added = _CONVERSATION * (added - own.sum(axis=1))
    previous, following = union["previous"][rows], union["next"][rows]
    if (turns := (previous != NO_ROW) | (following != NO_ROW)).any():
        before, after = np.append(place[previous], len(rows)), np.append(place[following], len(rows))
        near = np.maximum.reduce([by_term, by_term[before], by_term[after]])
        window = np.maximum(near[before], np.maximum(near, near[after]))[:-1].sum(axis=1)
        asked = np.append(np.maximum(scores[rows], 0) * union["asks"][rows], 0)[before[:-1]]
        length = union["length"][rows]
        short = np.interp(length[turns].mean(), (_SHORT_TERMS, _LONG_TERMS), (1, 0))
        dialogue = _WINDOW * (short * window + (1 - short) * by_term[:-1].sum(axis=1))
        dialogue += short * (_ANSWER * asked + _BREVITY * np.log(length.clip(1, _FULL_TERMS) / _FULL_TERMS))
        added += turns * (dialogue + short * _WHEN * query.asks_when * union["tells_when"][rows])
    return np.asarray(added, np.float32)
