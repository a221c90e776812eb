"""Users, teams, their members, and keys."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import keys, members, teams, users

Kind = Literal["user", "team"]
Period = Literal["day", "week", "month"]
Subjects = Literal["optional", "required", "ignore"]


class Limited(Struct, frozen=True, kw_only=True):
    """What keys, users and teams have alike."""

    created_at: int = 0
    rpm: int | None = None
    tpm: int | None = None
    max_concurrent: int | None = None
    budget_usd: float | None = None
    budget_period: Period | None = None


class Account(Limited, frozen=True):
    """A user or a team."""

    id: str
    name: str | None


class Member(Struct, frozen=True):
    user_id: str
    team_id: str
    role: Literal["member", "admin"]
    read_memory: bool

    @property
    def reads_memory(self) -> bool:
        return self.read_memory or self.role == "admin"


class Key(Limited, frozen=True):
    id: str
    hint: str
    user_id: str | None
    team_id: str | None
    name: str | None
    admin: bool
    subjects: Subjects
    expires_at: int | None = None
    revoked_at: int | None = None
    models: list[str] | None = None
    gateway: bool = False
    vouched: bytes | None = None

    @property
    def owner(self) -> str:
        return user_owner(self.user_id) if self.user_id else f"key:{self.id}"


def user_owner(user_id: str) -> str:
    return f"user:{user_id}"


def named_owner(user_id: str | None, key_id: str | None) -> str | None:
    """The user, or else the service key."""
    return user_owner(user_id) if user_id else f"key:{key_id}" if key_id else None


def team_owner(team_id: str) -> str:
    return f"team:{team_id}"


_TABLES = {"user": users, "team": teams}
_KEY_BY_ID = Prepared(sql.select(keys, Key).where(keys.c.id == sa.bindparam("id")))
_MEMBERSHIPS = Prepared(sql.select(members, Member).where(members.c.user_id == sa.bindparam("user_id")))


def add(connection: Connection, kind: Kind, account: Account) -> bool:
    """False where the id is taken."""
    insert = sql.upsert(_TABLES[kind]).on_conflict_do_nothing().returning(_TABLES[kind].c.id)
    return connection.execute(insert, structs.asdict(account)).first() is not None


def get(connection: Connection, kind: Kind, id_: str) -> Account | None:
    table = _TABLES[kind]
    return sql.first(connection, Account, sql.select(table, Account).where(table.c.id == id_))


def page(connection: Connection, kind: Kind, limit: int, offset: int) -> list[Account]:
    table = _TABLES[kind]
    return sql.every(connection, Account, sql.select(table, Account).order_by(table.c.id).limit(limit).offset(offset))


def update(connection: Connection, kind: Kind, id_: str, values: Mapping[str, Any]) -> None:
    table = _TABLES[kind]
    connection.execute(sa.update(table).where(table.c.id == id_).values({"id": id_, **values}))


def delete(connection: Connection, kind: Kind, id_: str, moment: int) -> None:
    """Its memberships go, and its keys are revoked."""
    connection.execute(sa.delete(_TABLES[kind]).where(_TABLES[kind].c.id == id_))
    usable = sa.update(keys).where(keys.c[f"{kind}_id"] == id_, keys.c.revoked_at.is_(None))
    connection.execute(usable.values(revoked_at=moment))


def unknown_users(connection: Connection, ids: Sequence[str]) -> list[str]:
    known = {id_ for (id_,) in sql.among(connection, sa.select(users.c.id), users.c.id, ids)}
    return [id_ for id_ in ids if id_ not in known]


def memberships(connection: Connection, user_id: str) -> list[Member]:
    return [Member(*row) for row in _MEMBERSHIPS(connection, user_id=user_id)]


def members_of(connection: Connection, team_id: str) -> list[Member]:
    query = sql.select(members, Member).where(members.c.team_id == team_id).order_by(members.c.user_id)
    return sql.every(connection, Member, query)


def set_member(connection: Connection, member: Member) -> None:
    values = structs.asdict(member)
    connection.execute(
        sql.upsert(members).values(values).on_conflict_do_update(index_elements=["user_id", "team_id"], set_=values)
    )


def delete_member(connection: Connection, member: Member) -> None:
    connection.execute(
        sa.delete(members).where(members.c.user_id == member.user_id, members.c.team_id == member.team_id)
    )


def add_key(connection: Connection, key: Key, digest: bytes) -> None:
    connection.execute(sa.insert(keys), structs.asdict(key) | {"digest": digest})


def get_key(connection: Connection, key_id: str) -> Key | None:
    for row in _KEY_BY_ID(connection, id=key_id):
        return Key(**dict(zip(Key.__struct_fields__, row, strict=True)))
    return None


def find_key(connection: Connection, digest: bytes) -> Key | None:
    return sql.first(connection, Key, sql.select(keys, Key).where(keys.c.digest == digest))


def key_page(connection: Connection, user_id: str | None, team_id: str | None, limit: int, offset: int) -> list[Key]:
    query = sql.select(keys, Key).where(*sql.equal(keys, user_id=user_id, team_id=team_id))
    return sql.every(connection, Key, query.order_by(keys.c.created_at.desc(), keys.c.id).limit(limit).offset(offset))


def has_admin_key(connection: Connection, moment: int) -> bool:
    lasting = keys.c.expires_at.is_(None) | (keys.c.expires_at > moment)
    query = sa.select(keys.c.id).where(keys.c.admin, keys.c.revoked_at.is_(None), lasting).limit(1)
    return connection.execute(query).first() is not None


def update_key(connection: Connection, key_id: str, **values: Any) -> None:
    connection.execute(sa.update(keys).where(keys.c.id == key_id).values(id=key_id, **values))
