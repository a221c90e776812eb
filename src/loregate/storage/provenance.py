"""Where memories came from: their sources, their earlier versions, and the receipts of saved turns."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.memories import Memory, Origin
from loregate.storage.prepared import Prepared
from loregate.storage.tables import receipts, sources, versions


class Source(Struct, frozen=True):
    memory_id: str
    origin: Origin
    said_at: int
    speaker: str | None = None
    quote: str | None = None
    team_id: str | None = None  # whose readers may see the quote
    turn: str | None = None


class Version(Struct, frozen=True):
    memory_id: str
    revision: int
    private: bool
    updated_at: int
    title: str | None
    content: str


_RECEIVE = Prepared(sql.upsert(receipts).on_conflict_do_nothing().returning(receipts.c.turn), receipts.c.keys())
_LIVE_RECEIPTS = Prepared(
    sa.select(receipts.c.turn).where(
        receipts.c.turn.in_(sa.bindparam("turns", expanding=True)), receipts.c.expires_at.is_not(None)
    )
)


def add_sources(connection: Connection, new: Sequence[Source]) -> None:
    if new:
        connection.execute(sa.insert(sources), [structs.asdict(source) for source in new])


def sources_of(connection: Connection, ids: Sequence[str]) -> list[Source]:
    query = sql.select(sources, Source).order_by(sources.c.id)
    return [Source(*row) for row in sql.among(connection, query, sources.c.memory_id, ids)]


def memories_from(connection: Connection, turns: Sequence[str]) -> list[str]:
    return [id_ for (id_,) in sql.among(connection, sa.select(sources.c.memory_id), sources.c.turn, turns)]


def version_of(memory: Memory) -> Version:
    return Version(memory.id, memory.revision, memory.private, memory.updated_at, memory.title, memory.content)


def add_versions(connection: Connection, new: Sequence[Version]) -> None:
    if new:
        connection.execute(sa.insert(versions), [structs.asdict(version) for version in new])


def versions_of(connection: Connection, ids: Sequence[str]) -> list[Version]:
    query = sql.select(versions, Version).order_by(versions.c.revision)
    return [Version(*row) for row in sql.among(connection, query, versions.c.memory_id, ids)]


def receive(connection: Connection, turn: str, expires_at: int) -> bool:
    """False for a turn that was saved before, or whose memory was deleted."""
    return bool(_RECEIVE(connection, turn=turn, expires_at=expires_at))


def received(connection: Connection, turns: Sequence[str]) -> set[str]:
    """Those that were saved, and have had no memory deleted."""
    return {turn for chunk in sql.chunks(turns) for (turn,) in _LIVE_RECEIPTS(connection, turns=chunk)}


def barred(connection: Connection, turn: str) -> bool:
    query = sa.select(receipts.c.turn).where(receipts.c.turn == turn, receipts.c.expires_at.is_(None))
    return connection.execute(query).first() is not None


def bar(connection: Connection, turns: Sequence[str]) -> None:
    """These turns are never saved again."""
    if turns:
        forever = sql.upsert(receipts).on_conflict_do_update(index_elements=["turn"], set_={"expires_at": None})
        connection.execute(forever, [{"turn": turn, "expires_at": None} for turn in turns])


def release(connection: Connection, memory_id: str) -> None:
    """Saying again the words that gave this memory counts as new."""
    turns = sa.select(sources.c.turn).where(sources.c.memory_id == memory_id)
    connection.execute(sa.delete(receipts).where(receipts.c.turn.in_(turns), receipts.c.expires_at.is_not(None)))


def withdraw(connection: Connection, turns: Sequence[str]) -> None:
    """These turns may be saved again, unless they are barred."""
    for chunk in sql.chunks(turns):
        connection.execute(sa.delete(receipts).where(receipts.c.turn.in_(chunk), receipts.c.expires_at.is_not(None)))


def sweep(connection: Connection, moment: int) -> None:
    connection.execute(sa.delete(receipts).where(receipts.c.expires_at < moment))
