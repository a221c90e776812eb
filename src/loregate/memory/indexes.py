"""The bounded cache of space indexes. The database is the truth: an index is brought up to its revision before use."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cachetools import LRUCache

from loregate.logs import log
from loregate.memory.index import SpaceIndex
from loregate.storage import Connection, spaces
from loregate.storage.spaces import Space


class Indexes:
    def __init__(self, most_bytes: int, embedder: str) -> None:
        self._embedder = embedder
        self._lock = threading.Lock()
        self._cache: LRUCache[int, SpaceIndex] = LRUCache(most_bytes, getsizeof=lambda index: index.nbytes)

    @property
    def nbytes(self) -> int:
        return int(self._cache.currsize)

    @contextmanager
    def open(self, connection: Connection, wanted: Sequence[Space]) -> Iterator[list[tuple[Space, SpaceIndex]]]:
        """The spaces that hold anything, each with its index locked and up to date."""
        opened = []
        with ExitStack() as locks:
            for space in sorted(wanted, key=lambda space: space.id):  # one order for all, so no deadlock
                with self._lock:
                    if (index := self._cache.get(space.id)) is None:
                        index = self._cache[space.id] = SpaceIndex()
                locks.enter_context(index.lock)
                if index.revision < space.revision:
                    self._catch_up(connection, space, index)
                if index.size:
                    opened.append((space, index))
            yield opened

    def release_erased(self, connection: Connection) -> None:
        """No search would ever open their indexes again, whichever process erased them."""
        with self._lock:
            held = list(self._cache)
        erased = set(held) - spaces.existing(connection, held)
        with self._lock:
            for space_id in erased:
                self._cache.pop(space_id, None)

    def _catch_up(self, connection: Connection, space: Space, index: SpaceIndex) -> None:
        worn = index.revision < 0 or index.dead > 256 + index.size // 4
        changed = None if worn else spaces.changed(connection, space, index.revision)
        try:
            if changed is None:
                index.clear()
                index.append(spaces.rows(connection, space, self._embedder))
            else:
                index.remove(changed)
                index.append(list(spaces.rows_among(connection, space, self._embedder, changed)))
        except BaseException:
            index.clear()
            raise
        index.revision = space.revision
        with self._lock:
            self._cache.pop(space.id, None)
            if index.nbytes <= self._cache.maxsize:
                self._cache[space.id] = index
            else:
                log.warning("one space's index is larger than memory.index_cache_mb, so each search builds it again")
