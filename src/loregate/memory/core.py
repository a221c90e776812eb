"""What every part of the memory service works with: the database, the embedder and the indexes."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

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

    async def search[T](
        self, queries: Sequence[Query], work: Callable[[Connection, list[Query]], T], timeout_s: float = EMBED_TIMEOUT_S
    ) -> T:
        """Runs `work` on the queries, with their vectors. Once begun it runs to its end, so an index that was built
        for a caller who left is kept. `timeout_s` is for an embedder at a provider.
        """
        wanted = [query.focus for query in queries if self._understands(query.focus)]
        vectors: dict[str, bytes | None] = {}
        if not self.embedder.is_local:
            found = await asyncio.gather(*(self.embedder.one(text, timeout_s) for text in wanted))
            vectors = dict(zip(wanted, found, strict=True))

        def run(connection: Connection) -> T:
            # Here, since a further hand-over between threads would cost a tenth of the whole search.
            made = {text: vectors[text] if text in vectors else self.embedder.one_here(text) for text in wanted}
            embedded = [
                structs.replace(query, vector=made[query.focus], unembedded=not made[query.focus])
                if query.focus in made
                else query
                for query in queries
            ]
            return work(connection, embedded)

        return await self.database.read_on(self._search_threads, run)

    def _understands(self, text: str) -> bool:
        """To the default model, all texts in a script that it does not know look alike."""
        return bool(text) and (self.embedder.name != DEFAULT_EMBEDDING_MODEL or terms.is_latin(text))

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

    async def release_erased(self) -> None:
        if self.indexes.nbytes:
            await self.database.read(self.indexes.release_erased)

    def close(self) -> None:
        self._search_threads.shutdown(cancel_futures=True)
