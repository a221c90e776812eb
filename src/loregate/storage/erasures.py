"""Recent erasures. A request that began before one must store nothing after it."""

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from loregate.stamps import made_at
from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import erasures


class Erased(Struct, frozen=True):
    owner: str
    subject: str | None
    at: int


_e = erasures.c
_SINCE = Prepared(sa.select(_e.subject).where(_e.owner == sa.bindparam("owner"), _e.at >= sa.bindparam("since")))


def record(connection: Connection, erased: Erased) -> None:
    connection.execute(sa.insert(erasures).values(owner=erased.owner, subject=erased.subject, at=erased.at))


def recorded(connection: Connection, erased: Erased) -> bool:
    return connection.execute(sa.select(_e.at).where(_e.owner == erased.owner, _e.at == erased.at)).first() is not None


def after(connection: Connection, moment: int, limit: int) -> list[Erased]:
    return sql.every(
        connection, Erased, sql.select(erasures, Erased).where(_e.at > moment).order_by(_e.at).limit(limit)
    )


def overtook(connection: Connection, request_id: str, owner: str, subject: str) -> bool:
    erased = [each for (each,) in _SINCE(connection, owner=owner, since=made_at(request_id))]
    return None in erased or subject in erased


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(erasures).where(_e.at < before))
