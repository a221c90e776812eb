"""Leases: one process at a time has each, until it lets go or the time runs out."""

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.stamps import now
from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import leases

_l = leases.c
_OTHERS = Prepared(
    sa.select(sa.func.count()).where(
        _l.name == _l.holder, _l.holder != sa.bindparam("holder"), _l.expires_at > sa.bindparam("now")
    )
)


def take(connection: Connection, name: str, holder: str, until: int) -> bool:
    """Or renew it."""
    free = (_l.holder == holder) | (_l.expires_at <= now())
    values = {"holder": holder, "expires_at": until}
    taking = sql.upsert(leases).values(name=name, **values)
    taken = taking.on_conflict_do_update(index_elements=["name"], set_=values, where=free).returning(_l.name)
    return connection.execute(taken).first() is not None


def release_all(connection: Connection, holder: str) -> None:
    connection.execute(sa.delete(leases).where((_l.holder == holder) | (_l.expires_at <= now())))


def other_processes(connection: Connection, holder: str) -> int:
    """A process that serves holds the lease of its own name."""
    return int(_OTHERS(connection, holder=holder, now=now())[0][0])
