"""Ledger entries, and the memories that they quote."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import ledger, ledger_quotes

EMPTY = b"{}"  # an entry that added nothing


class Quote(Struct, frozen=True):
    memory_id: str
    state: int
    line: str

    @property
    def text(self) -> str:
        """The line without its labels."""
        return self.line.partition("] ")[2]


class Row(Struct, frozen=True):
    history: bytes
    reply: bytes
    conversation: bytes
    owner: str
    subject: str
    used_at: int
    entry: bytes
    hidden: bytes | None


_l = ledger.c
_ROWS = sql.select(ledger, Row).add_columns(_l.id)
_newest = (
    sa.select(sa.func.max(_l.id).label("id"), sa.func.count().label("branches"))
    .where(_l.history.in_(sa.bindparam("histories", expanding=True)))
    .group_by(_l.history)
    .subquery()
)
_NEWEST = Prepared(
    _ROWS.add_columns(_newest.c.branches)
    .join_from(_newest, ledger, _l.id == _newest.c.id)
    .where((_newest.c.branches > 1) | (_l.entry != EMPTY))
)
_BY_REPLY = Prepared(_ROWS.where(_l.reply.in_(sa.bindparam("replies", expanding=True))))
_QUOTES = Prepared(
    sql.select(ledger_quotes, Quote)
    .add_columns(ledger_quotes.c.entry_id)
    .where(ledger_quotes.c.entry_id.in_(sa.bindparam("ids", expanding=True)))
)
_REPLACE = Prepared(sa.delete(ledger).where(_l.reply == sa.bindparam("same")))
_ADD = Prepared(sa.insert(ledger).returning(_l.id), Row.__struct_fields__)
_ADD_QUOTES = Prepared(sa.insert(ledger_quotes), ledger_quotes.c.keys())


def find(
    connection: Connection, histories: Sequence[bytes], reply_to: Callable[[bytes], bytes], since: int
) -> dict[bytes, tuple[Row, Mapping[str, Quote]]]:
    """For each history, the entry with its reply, or else its newest; with its quotes by memory.

    An empty entry is left out unless it stands in for another.
    """
    newest = [row for some in sql.chunks(histories) for row in _NEWEST(connection, histories=some)]
    replies = [reply_to(history) for history, *_, branches in newest if branches > 1]
    exact = [row for some in sql.chunks(replies) for row in _BY_REPLY(connection, replies=some)]
    chosen: dict[bytes, tuple[Row, int]] = {}
    for *fields, entry_id in (*(row[:-1] for row in newest), *exact):
        if (row := Row(*fields)).used_at >= since:
            chosen[row.history] = (row, entry_id)
    quotes: defaultdict[int, dict[str, Quote]] = defaultdict(dict)
    for ids in sql.chunks([entry_id for _, entry_id in chosen.values()]):
        for memory_id, state, line, entry_id in _QUOTES(connection, ids=ids):
            quotes[entry_id][memory_id] = Quote(memory_id, state, line)
    return {history: (row, quotes[entry_id]) for history, (row, entry_id) in chosen.items()}


def add(connection: Connection, row: Row, quotes: Sequence[Quote]) -> None:
    _REPLACE(connection, same=row.reply)
    ((entry_id,),) = _ADD(connection, **structs.asdict(row))
    if quotes:
        _ADD_QUOTES.insert(connection, [(entry_id, *structs.astuple(quote)) for quote in quotes])


def touch(connection: Connection, conversation: bytes, moment: int) -> None:
    connection.execute(sa.update(ledger).where(_l.conversation == conversation).values(used_at=moment))


def erase(connection: Connection, memory_ids: Sequence[str]) -> None:
    """Hidden rounds go too, from the first that had one of the memories in view: the model may have repeated it."""
    naming = ledger.alias("naming")
    for chunk in sql.chunks(memory_ids):
        named = ledger_quotes.c.memory_id.in_(chunk)
        firsts = sa.select(naming.c.conversation, sa.func.min(naming.c.id)).group_by(naming.c.conversation)
        for conversation, first in connection.execute(
            firsts.where(naming.c.id.in_(sa.select(ledger_quotes.c.entry_id).where(named)))
        ).all():
            later = sa.update(ledger).where(_l.conversation == conversation, _l.id >= first, _l.hidden.is_not(None))
            connection.execute(later.values(hidden=None))
        connection.execute(sa.delete(ledger_quotes).where(named))


def quoted(connection: Connection, after: str, limit: int) -> list[str]:
    """The ids of the memories that entries name, in order."""
    named = ledger_quotes.c.memory_id
    return list(connection.scalars(sa.select(named).distinct().where(named > after).order_by(named).limit(limit)))


def delete_all(connection: Connection, owner: str, subject: str | None) -> None:
    connection.execute(sa.delete(ledger).where(*sql.equal(ledger, owner=owner, subject=subject)))


def sweep(connection: Connection, before: int, most_in_a_space: int) -> None:
    connection.execute(sa.delete(ledger).where(_l.used_at < before))
    sizes = sa.select(_l.owner, _l.subject).group_by(_l.owner, _l.subject).having(sa.func.count() > most_in_a_space)
    for owner, subject in connection.execute(sizes).all():
        space = sa.select(_l.id).where(_l.owner == owner, _l.subject == subject)
        excess = space.order_by(_l.used_at.desc(), _l.id.desc()).offset(most_in_a_space)
        connection.execute(sa.delete(ledger).where(_l.id.in_(excess)))
