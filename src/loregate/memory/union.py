"""Several spaces' indexes, seen as one table."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loregate.memory.index import NO_ROW, SpaceIndex


class Part(NamedTuple):
    """An index, and which of its rows this search may return."""

    space: SpaceIndex
    allowed: NDArray[np.bool_]


class Union:
    def __init__(self, parts: Sequence[Part]) -> None:
        spaces = [part.space for part in parts]
        self.indexes = list(zip(accumulate((space.size for space in spaces), initial=0), spaces, strict=False))
        self.allowed = join([part.allowed for part in parts])
        self.total = int(np.count_nonzero(self.allowed))
        self._columns: dict[str, NDArray[Any]] = {}

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self._columns:
            pieces = [index[column] for _, index in self.indexes]
            if column in ("previous", "next") and len(pieces) > 1:
                pieces = [np.where(index[column] == NO_ROW, NO_ROW, index[column] + at) for at, index in self.indexes]
            self._columns[column] = join(pieces)
        return self._columns[column]


def join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
