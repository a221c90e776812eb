"""Recent erasures. A request that began before one must store nothing after it."""

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.stamps import made_at, now
from loregate.storage.prepared import Prepared
from loregate.storage.tables import erasures

_e = erasures.c
_SINCE = Prepared(sa.select(_e.subject).where(_e.owner == sa.bindparam("owner"), _e.at >= sa.bindparam("since")))


def record(connection: Connection, owner: str, subject: str | None) -> None:
    connection.execute(sa.insert(erasures).values(owner=owner, subject=subject, at=now()))


def overtook(connection: Connection, request_id: str, owner: str, subject: str) -> bool:
    erased = [each for (each,) in _SINCE(connection, owner=owner, since=made_at(request_id))]
    return None in erased or subject in erased


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(erasures).where(_e.at < before))
