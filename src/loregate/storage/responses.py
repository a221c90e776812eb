"""Stored responses. Each holds its own turn and names its parent, so a chain takes the space of its turns."""

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.stamps import now
from loregate.storage import sql
from loregate.storage.tables import responses


class Stored(Struct, frozen=True):
    id: str
    parent: str | None
    key_id: str
    owner: str
    subject: str
    readable_until: int
    size: int
    recalled: bool
    native_parent: str | None
    input: bytes | None
    output: bytes | None
    envelope: bytes | None


class Link(Struct, frozen=True):
    input: bytes
    output: bytes


_r = responses.c
_NOW = sa.bindparam("now", type_=sa.BigInteger)
_GET = sql.select(responses, Stored).where(
    _r.id == sa.bindparam("id"), _r.key_id == sa.bindparam("key_id"), _r.readable_until > _NOW
)
_up = sa.select(_r.id, _r.parent, sa.literal(0).label("depth")).where(_r.id == sa.bindparam("id")).cte(recursive=True)
_up = _up.union_all(sa.select(_r.id, _r.parent, _up.c.depth + 1).join(_up, _up.c.parent == _r.id))
_CHAIN = sa.select(_up.c.depth, _r.input, _r.output).join(_up, _up.c.id == _r.id)
_child = responses.alias("child")
_UNNEEDED = (_r.readable_until <= _NOW) & ~sa.exists().where(_child.c.parent == _r.id)
_PRUNE = sa.delete(responses).where(_r.id == sa.bindparam("id"), _UNNEEDED).returning(_r.parent, _r.size)
_ENVELOPE_SIZE = sa.select(sa.func.length(_r.envelope)).where(_r.id == sa.bindparam("id"))
_CLOSE = (
    sa.update(responses)
    .where(_r.id == sa.bindparam("closed"))
    .values(readable_until=0, envelope=None, size=_r.size - sa.func.coalesce(sa.func.length(_r.envelope), 0))
)
_BEYOND_COUNT = (
    sa.select(_r.id)
    .where(_r.key_id == sa.bindparam("key_id"), _r.readable_until > _NOW)
    .order_by(_r.readable_until.desc())
    .offset(sa.bindparam("most"))
)
_SIZE = sa.select(sa.func.sum(_r.size)).where(_r.owner == sa.bindparam("owner"))
_HOLD = sa.select(_r.id).where(_r.id == sa.bindparam("id")).with_for_update()
_ADD = sa.insert(responses)


def get(connection: Connection, key_id: str, id_: str) -> Stored | None:
    return sql.first(connection, Stored, _GET, id=id_, key_id=key_id, now=now())


def chain(connection: Connection, id_: str) -> list[Link]:
    """From the first response to this one."""
    return [Link(*link) for _, *link in sorted(connection.execute(_CHAIN, {"id": id_}), key=lambda row: -row[0])]


def hold(connection: Connection, id_: str) -> bool:
    """Whether it is still there, as it then stays until the transaction ends."""
    return connection.execute(_HOLD, {"id": id_}).first() is not None


def add(connection: Connection, new: Stored, most_for_a_key: int, most_bytes: int) -> None:
    """The oldest make room."""
    connection.execute(_ADD, structs.asdict(new))
    for id_ in connection.scalars(_BEYOND_COUNT, {"key_id": new.key_id, "now": now(), "most": most_for_a_key}).all():
        close(connection, id_)
    if (excess := int(connection.scalar(_SIZE, {"owner": new.owner}) or 0) - most_bytes) > 0:
        older = sa.select(_r.id).where(_r.owner == new.owner, _r.readable_until > 0, _r.id != new.id)
        for id_ in connection.scalars(older.order_by(_r.readable_until)).all():
            if (excess := excess - close(connection, id_)) <= 0:
                break


def close(connection: Connection, id_: str) -> int:
    """It can no longer be read or continued. Gives the bytes that this frees."""
    envelope: int = connection.scalar(_ENVELOPE_SIZE, {"id": id_}) or 0
    connection.execute(_CLOSE, {"closed": id_})
    return envelope + _prune(connection, id_)


def delete_all(connection: Connection, owner: str, subject: str | None) -> None:
    connection.execute(sa.delete(responses).where(*sql.equal(responses, owner=owner, subject=subject)))


def sweep(connection: Connection, limit: int) -> int:
    expired = connection.scalars(sa.select(_r.id).where(_UNNEEDED).limit(limit), {"now": now()}).all()
    for id_ in expired:
        _prune(connection, id_)
    return len(expired)


def _prune(connection: Connection, id_: str | None) -> int:
    freed = 0
    while id_ and (row := connection.execute(_PRUNE, {"id": id_, "now": now()}).first()):
        id_, freed = row[0], freed + row[1]
    return freed
