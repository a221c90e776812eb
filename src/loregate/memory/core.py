"""What every part of the memory service works with: the database, the embedder and the indexes."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from msgspec import structs

from loregate.access.fleet import Fleet
from loregate.config import DEFAULT_EMBEDDING_MODEL, MemoryConfig
from loregate.hooks import Hooks
from loregate.memory import records, terms
from loregate.memory.embedder import Embedder
from loregate.memory.indexes import Indexes
from loregate.memory.query import Query
from loregate.memory.search import Searcher
from loregate.storage import Connection, memories
from loregate.storage.database import READERS, Database
from loregate.storage.memories import Indexed, Memory

P = ParamSpec("P")
T = TypeVar("T")

EMBED_TIMEOUT_S = 2.0
_BULK_TIMEOUT_S = 120.0
_BACKFILL_BATCH = 64
_BACKFILL_LEASE_S = 15


class Core:
    def __init__(self, config: MemoryConfig, database: Database, embedder: Embedder, hooks: Hooks) -> None:
        self.hooks = hooks
        self.config = config
        self.database = database
        self.embedder = embedder
        self.indexes = Indexes(config.index_cache_mb * 1024 * 1024, embedder.stamp)
        self.searcher = Searcher(self.indexes, config.relevance_floor)
        # Searches that wait for a large index to be built must not take the threads that look up keys.
        self._search_threads = ThreadPoolExecutor(READERS, "search")

    def searching(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Once begun, the work runs to its end, so an index that was built for a caller who left is kept."""
        return self.database.read_on(self._search_threads, work, *args, **kwargs)

    async def embed(self, query: Query, timeout_s: float = EMBED_TIMEOUT_S) -> Query:
        # To the default model, all texts in a script that it does not know look alike.
        if not query.focus or (self.embedder.name == DEFAULT_EMBEDDING_MODEL and not terms.is_latin(query.focus)):
            return query
        vector = await self.embedder.one(query.focus, timeout_s)
        return structs.replace(query, vector=vector, unembedded=vector is None)

    async def vetted(self, memory: Memory) -> Memory:
        return await records.vetted(memory, self.hooks)

    async def index(self, memory: Memory) -> Indexed:
        """If the embedder is down the memory is stored all the same, and `backfill` gives it a vector later."""
        vector = await self.embedder.one(records.searchable_text(memory), EMBED_TIMEOUT_S)
        return records.indexed(memory, vector, self.embedder.stamp)

    async def index_many(self, batch: Sequence[Memory]) -> list[Indexed]:
        vectors = await self.embedder.many([records.searchable_text(memory) for memory in batch], _BULK_TIMEOUT_S)
        pairs = zip(batch, vectors, strict=True)
        return await asyncio.to_thread(lambda: [records.indexed(*pair, self.embedder.stamp) for pair in pairs])

    async def backfill(self, fleet: Fleet) -> None:
        """Embed the memories that have no vector from the configured model."""
        while self.embedder.state == "ready":
            batch = await self.database.read(memories.not_embedded_by, self.embedder.stamp, _BACKFILL_BATCH)
            if not batch or not await fleet.take("backfill", _BACKFILL_LEASE_S):
                return
            made = [pair for pair in zip(batch, await self.index_many(batch), strict=True) if pair[1].vector]
            if not made:
                return
            await self.database.write(memories.set_indexed, made)

    def close(self) -> None:
        self._search_threads.shutdown(cancel_futures=True)
