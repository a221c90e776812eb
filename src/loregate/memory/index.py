"""One space's vectors and term postings, in arrays. Rows are only appended: a changed memory's old row is dead."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numkong
import numpy as np
from numpy.typing import NDArray

from loregate.memory.embedder import unpack
from loregate.memory.terms import ASKS, TELLS_WHEN, term, words

Floats = NDArray[np.float32]

DEAD, ACTIVE, PENDING, SUPERSEDED = range(4)
_STATUS = {"active": ACTIVE, "pending": PENDING, "superseded": SUPERSEDED, "forgotten": DEAD}

NO_ROW = -1
NEVER = np.iinfo(np.int64).max

# The mean of a few vectors is mostly those vectors, so it is shrunk as if this many had been zero.
_MEAN_PRIOR = 40
_MEAN_SAMPLE = 4096


class Postings(NamedTuple):
    """Sorted by term. Each pair of a term and a row stands once."""

    terms: NDArray[np.uint32]
    rows: NDArray[np.int32]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, terms: NDArray[np.uint32], rows: NDArray[np.int64]) -> Postings:
        pairs, counts = np.unique(terms.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64), return_counts=True)
        return cls((pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.int32), counts.clip(0, 255).astype("u1"))

    def merge(self, later: Postings) -> Postings:
        places = self.terms.searchsorted(later.terms, "right")
        return Postings(
            np.insert(self.terms, places, later.terms),
            np.insert(self.rows, places, later.rows),
            np.insert(self.counts, places, later.counts),
        )


class SpaceIndex:
    """Hold `lock` to read or change it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self.revision = -1
        self.size = 0
        self.dead = 0
        self.postings: list[Postings] = []  # runs of falling length, so that an append merges little
        self.mean: Floats | None = None
        self._columns: dict[str, NDArray[Any]] = {}
        self._unaveraged = 0

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: self.size]

    @property
    def nbytes(self) -> int:
        arrays = [*self._columns.values(), *(array for run in self.postings for array in run)]
        return 4096 + sum(array.nbytes for array in arrays)

    def remove(self, seqs: Sequence[int]) -> None:
        if self.size:
            gone = np.isin(self["seq"], seqs) & (self["status"] != DEAD)
            self["status"][gone] = DEAD
            self.dead += int(np.count_nonzero(gone))

    def append(self, rows: Sequence[Any]) -> None:
        """`rows` are as `storage.spaces.rows` gives them."""
        if not rows:
            return
        seq, owner, status, pinned, verbatim, origin, speaker, dated, ended, expires, terms, vector = zip(
            *rows, strict=True
        )
        start, count = self.size, len(rows)
        lengths = np.fromiter(map(len, terms), np.int64, count) // 4
        self._extend(
            seq=np.array(seq, np.int64),
            owner=np.fromiter(map(hash, owner), np.int64, count),
            status=np.fromiter(map(_STATUS.__getitem__, status), np.int8, count),
            pinned=np.array(pinned, np.bool_),
            verbatim=np.array(verbatim, np.bool_),
            conversation=np.array([hash(pair) if pair[1] else 0 for pair in zip(owner, origin, strict=True)], np.int64),
            speaker=np.fromiter(map(_speaker_term, speaker), np.uint32, count),
            # The rows of the verbatim turns before and after, as `_link` leaves them.
            previous=np.full(count, NO_ROW, np.int32),
            next=np.full(count, NO_ROW, np.int32),
            dated=np.array(dated, np.int64),
            ended=np.array([moment or NEVER for moment in ended], np.int64),
            expires=np.array([moment or NEVER for moment in expires], np.int64),
            asks=np.zeros(count, np.bool_),
            tells_when=np.zeros(count, np.bool_),
            length=lengths.astype(np.float32),
            # Zero for a row with no vector. The other two are as `_centre` leaves them.
            scale=np.zeros(count, np.float32),
            offset=np.zeros(count, np.float32),
            spread=np.zeros(count, np.float32),
        )
        held, holders = np.frombuffer(b"".join(terms), np.uint32), np.repeat(np.arange(start, self.size), lengths)
        self["asks"][holders[held == ASKS]] = self["tells_when"][holders[held == TELLS_WHEN]] = True
        self._link(start)
        run = Postings.of(held, holders)
        while self.postings and len(self.postings[-1].terms) < max(4 * len(run.terms), 2048):
            run = self.postings.pop().merge(run)
        self.postings.append(run)
        if embedded := [position for position, packed in enumerate(vector) if packed]:
            self._add_vectors(np.array(embedded) + start, *unpack([vector[position] for position in embedded]))

    def cosines(self, query: bytes) -> tuple[Floats, Floats]:
        """Each row's plain cosine with the query, and its cosine once the space's mean is taken from both."""
        (direction,), (scale,) = unpack([query])
        if self.mean is None or len(direction) != len(self.mean):
            return np.zeros(self.size, np.float32), np.zeros(self.size, np.float32)
        plain = _dots(self["vector"], direction) * self["scale"]
        plain *= scale
        apart = direction * scale - self.mean
        centred = (plain - self["offset"] - apart @ self.mean) * self["spread"]
        centred /= np.sqrt(apart @ apart)
        return plain, centred

    def _extend(self, **new: NDArray[Any]) -> None:
        start, self.size = self.size, self.size + len(new["seq"])
        if not self._columns:
            self._columns = new
            return
        if self.size > len(self._columns["seq"]):
            spare = self.size - start + self.size // 8 + 16
            for name, column in self._columns.items():
                self._columns[name] = np.concatenate(
                    [column[:start], np.zeros((spare, *column.shape[1:]), column.dtype)]
                )
        for name, values in new.items():
            self._columns[name][start : self.size] = values

    def _link(self, start: int) -> None:
        """The conversations that have new turns from this row on."""

        def are_turns(rows: slice) -> NDArray[np.bool_]:
            spoken = self["verbatim"][rows] & (self["conversation"][rows] != 0)
            return np.asarray(spoken & (self["status"][rows] == ACTIVE))

        conversation = self["conversation"]
        if len(grown := np.unique(conversation[start:][are_turns(slice(start, None))])):
            rows = np.flatnonzero(are_turns(slice(None)) & np.isin(conversation, grown))
            rows = rows[np.lexsort((self["seq"][rows], conversation[rows]))]
            follows = conversation[rows[1:]] == conversation[rows[:-1]]
            self["previous"][rows] = self["next"][rows] = NO_ROW
            self["previous"][rows[1:][follows]], self["next"][rows[:-1][follows]] = (
                rows[:-1][follows],
                rows[1:][follows],
            )

    def _add_vectors(self, rows: NDArray[np.int64], vectors: NDArray[np.int8], scales: Floats) -> None:
        if "vector" not in self._columns:
            self._columns["vector"] = np.zeros((len(self._columns["seq"]), vectors.shape[1]), np.int8)
        self["vector"][rows], self["scale"][rows] = vectors, scales
        self._unaveraged += len(rows)
        if self.mean is not None and self._unaveraged * 10 < self.size:
            self._centre(self.mean, int(rows[0]))
            return
        live = np.flatnonzero((self["scale"] > 0) & (self["status"] != DEAD))
        sample = live[:: len(live) // _MEAN_SAMPLE + 1]
        self.mean = np.einsum("i,ij->j", self["scale"][sample], self["vector"][sample]) / (len(sample) + _MEAN_PRIOR)
        self._unaveraged = 0
        self._centre(self.mean, 0)

    def _centre(self, mean: Floats, start: int) -> None:
        """`offset` is a row's dot product with the mean, and `spread` one over its distance from it."""
        step = max(float(np.abs(mean).max()), 1e-9) / 127
        scales = self["scale"][start:]
        offsets = _dots(self["vector"][start:], np.rint(mean / step).astype(np.int8)) * scales * step
        self["offset"][start:] = offsets
        self["spread"][start:] = (scales > 0) / np.sqrt(np.maximum(1 - 2 * offsets + mean @ mean, 1e-4))


def _dots(matrix: NDArray[np.int8], vector: NDArray[np.int8]) -> Floats:
    return np.asarray(numkong.cdist(vector[None].copy(), matrix, metric="dot", out_dtype="float32"), np.float32).ravel()


@lru_cache(maxsize=1024)
def _speaker_term(speaker: str | None) -> int:
    return next(map(term, words(speaker or "")), 0)
