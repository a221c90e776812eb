"""Key-value memory: an owner's own notes by name, which are never recalled."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.tables import key_values


class Item(Struct, frozen=True):
    owner: str
    key: str
    memory_id: str
    user_id: str | None
    team_id: str | None
    created_at: int
    updated_at: int
    value: str
    metadata: Any


_SELECT = sql.select(key_values, Item)


def add(connection: Connection, item: Item) -> bool:
    """False where the key is taken."""
    insert = sql.upsert(key_values).on_conflict_do_nothing().returning(key_values.c.key)
    return connection.execute(insert, structs.asdict(item)).first() is not None


def get(connection: Connection, owner: str, key: str) -> Item | None:
    return sql.first(connection, Item, _SELECT.where(*sql.equal(key_values, owner=owner, key=key)))


def update(connection: Connection, owner: str, key: str, values: dict[str, Any]) -> None:
    connection.execute(sa.update(key_values).where(*sql.equal(key_values, owner=owner, key=key)).values(values))


def page(connection: Connection, owner: str, prefix: str, limit: int, offset: int) -> tuple[list[Item], int]:
    """The most recently changed first, and how many there are in all."""
    c = key_values.c
    wanted = (c.owner == owner, sa.func.substr(c.key, 1, len(prefix)) == prefix)  # SQLite's LIKE would ignore case
    query = _SELECT.where(*wanted).order_by(c.updated_at.desc(), c.key).limit(limit).offset(offset)
    return sql.every(connection, Item, query), connection.execute(
        sa.select(sa.func.count()).where(*wanted)
    ).scalar_one()


def delete(connection: Connection, owner: str, key: str | None) -> int:
    """With no key, all of the owner's."""
    return connection.execute(sa.delete(key_values).where(*sql.equal(key_values, owner=owner, key=key))).rowcount
