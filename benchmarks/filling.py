"""Fills a running gateway's store straight through its storage layer, with real vectors."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from benchmarks.process import BenchmarkError, Server
from loregate import logs
from loregate.config import DEFAULT_EMBEDDING_MODEL as EMBEDDING_MODEL
from loregate.config import Config
from loregate.memory import records
from loregate.memory.embedder import Embedder, LocalBackend
from loregate.stamps import new_id, now
from loregate.storage import memories
from loregate.storage.accounts import user_owner
from loregate.storage.database import Database
from loregate.storage.memories import Indexed, Memory

EMBED_TIMEOUT_SECONDS = 600

_indexed: dict[str, Indexed] = {}


async def fill(server: Server, user_id: str, space: str, texts: Sequence[str], count: int) -> None:
    await _index([text for text in texts if text not in _indexed])
    owner, moment = user_owner(user_id), now()
    common = {"owner": owner, "subject": space, "user_id": user_id, "team_id": None, "origin": "import"}
    common |= {"created_at": moment, "updated_at": moment}
    rows = [
        (Memory(new_id("mem"), content=text, source=str(position), fingerprint=position, **common), _indexed[text])
        for position, text in enumerate(islice(cycle(texts), count))
    ]
    with closing(Database.open(Config(data_dir=Path(server.process.cwd(), "data"), database_url=None))) as db:
        await db.write(memories.insert, rows)


async def _index(texts: Sequence[str]) -> None:
    embedder = _embedder()
    if embedder.state == "loading":
        await embedder.load()
    for text, vector in zip(texts, await embedder.many(texts, EMBED_TIMEOUT_SECONDS), strict=True):
        if vector is None:
            raise BenchmarkError(f"{EMBEDDING_MODEL} gave no vector")
        _indexed[text] = records.indexed(Memory("", "", "", None, None, text, "import", 0, 0), vector, embedder.stamp)


@cache
def _embedder() -> Embedder:
    logs.configure("warning")  # or it would write among the tables
    return Embedder(EMBEDDING_MODEL, LocalBackend(EMBEDDING_MODEL))
