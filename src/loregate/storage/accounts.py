"""Users, teams, their members, and keys."""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.tables import keys, members, users

Subjects = Literal["optional", "required", "ignore"]


class Account(Struct, frozen=True):
    """A user or a team."""

    id: str
    name: str | None
    created_at: int


class Member(Struct, frozen=True):
    user_id: str
    team_id: str
    role: Literal["member", "admin"]
    read_memory: bool

    @property
    def reads_memory(self) -> bool:
        return self.read_memory or self.role == "admin"


class Key(Struct, frozen=True):
    id: str
    hint: str
    user_id: str | None
    team_id: str | None
    name: str | None
    admin: bool
    subjects: Subjects
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None

    @property
    def owner(self) -> str:
        return user_owner(self.user_id) if self.user_id else f"key:{self.id}"


def user_owner(user_id: str) -> str:
    return f"user:{user_id}"


def team_owner(team_id: str) -> str:
    return f"team:{team_id}"


_KEY_BY_ID = sql.select(keys, Key).where(keys.c.id == sa.bindparam("id"))
_MEMBERSHIPS = sql.select(members, Member).where(members.c.user_id == sa.bindparam("user_id"))


def add_user(connection: Connection, user: Account) -> bool:
    """False where the id is taken."""
    return connection.execute(sql.upsert(users).on_conflict_do_nothing(), structs.asdict(user)).rowcount == 1


def get_user(connection: Connection, user_id: str) -> Account | None:
    row = connection.execute(sql.select(users, Account).where(users.c.id == user_id)).first()
    return Account(*row) if row else None


def unknown_users(connection: Connection, ids: Sequence[str]) -> list[str]:
    known = {
        id_
        for chunk in sql.chunks(ids)
        for id_ in connection.scalars(sa.select(users.c.id).where(users.c.id.in_(chunk)))
    }
    return [id_ for id_ in ids if id_ not in known]


def memberships(connection: Connection, user_id: str) -> list[Member]:
    return [Member(*row) for row in connection.execute(_MEMBERSHIPS, {"user_id": user_id})]


def add_key(connection: Connection, key: Key, digest: bytes) -> None:
    connection.execute(sa.insert(keys), structs.asdict(key) | {"digest": digest})


def get_key(connection: Connection, key_id: str) -> Key | None:
    row = connection.execute(_KEY_BY_ID, {"id": key_id}).first()
    return Key(*row) if row else None


def find_key(connection: Connection, digest: bytes) -> Key | None:
    row = connection.execute(sql.select(keys, Key).where(keys.c.digest == digest)).first()
    return Key(*row) if row else None


def update_key(connection: Connection, key_id: str, **values: Any) -> None:
    connection.execute(sa.update(keys).where(keys.c.id == key_id).values(values))
