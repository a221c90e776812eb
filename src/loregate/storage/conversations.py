"""Conversations and their items."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.tables import conversation_items as items
from loregate.storage.tables import conversations


class Conversation(Struct, frozen=True):
    id: str
    owner: str
    subject: str
    created_at: int
    metadata: dict[str, str]


class Item(Struct, frozen=True):
    id: str
    item: bytes


_c, _i = conversations.c, items.c
_GET = sql.select(conversations, Conversation).where(_c.id == sa.bindparam("id"), _c.owner == sa.bindparam("owner"))
_OF = _i.conversation_id == sa.bindparam("conversation")
_ALL = sa.select(_i.item).where(_OF).order_by(_i.seq)


def add(connection: Connection, conversation: Conversation) -> None:
    connection.execute(sa.insert(conversations), structs.asdict(conversation))


def get(connection: Connection, owner: str, id_: str, *, to_change: bool = False) -> Conversation | None:
    """`to_change` keeps other writers out, so that one append's items stay together."""
    return sql.first(connection, Conversation, _GET.with_for_update() if to_change else _GET, id=id_, owner=owner)


def update(connection: Connection, conversation: Conversation) -> None:
    connection.execute(sa.update(conversations).where(_c.id == conversation.id), structs.asdict(conversation))


def delete(connection: Connection, id_: str) -> None:
    connection.execute(sa.delete(conversations).where(_c.id == id_))


def delete_all(connection: Connection, owner: str, subject: str | None) -> None:
    spoke = sa.exists().where(_i.conversation_id == _c.id, _i.subject == subject)
    theirs = sa.true() if subject is None else (_c.subject == subject) | spoke
    connection.execute(sa.delete(conversations).where(_c.owner == owner, theirs))


def taken(connection: Connection, conversation: str, ids: Sequence[str]) -> set[str]:
    queries = (sa.select(_i.id).where(_OF, _i.id.in_(chunk)) for chunk in sql.chunks(ids))
    return {id_ for query in queries for id_ in connection.scalars(query, {"conversation": conversation})}


def append(connection: Connection, conversation: str, subject: str, new: Sequence[Item]) -> None:
    if new:
        rows = [structs.asdict(item) | {"conversation_id": conversation, "subject": subject} for item in new]
        connection.execute(sa.insert(items), rows)


def every_item(connection: Connection, conversation: str) -> Sequence[bytes]:
    return connection.scalars(_ALL, {"conversation": conversation}).all()


def find_item(connection: Connection, conversation: str, id_: str) -> tuple[int, Item] | None:
    row = connection.execute(
        sa.select(_i.seq, _i.item).where(_OF, _i.id == id_), {"conversation": conversation}
    ).first()
    return (row[0], Item(id_, row[1])) if row else None


def page(connection: Connection, conversation: str, after: int | None, limit: int, *, ascending: bool) -> list[Item]:
    query = sql.select(items, Item).where(_OF).order_by(_i.seq if ascending else _i.seq.desc()).limit(limit)
    if after is not None:
        query = query.where(_i.seq > after if ascending else _i.seq < after)
    return sql.every(connection, Item, query, conversation=conversation)


def delete_item(connection: Connection, seq: int) -> None:
    connection.execute(sa.delete(items).where(_i.seq == seq))
