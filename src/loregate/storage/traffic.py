"""Counters that several processes share: the last minute's traffic, and the rounds in flight."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.tables import flights, traffic

_t = traffic.c
_add = sql.upsert(traffic)
_ADD = _add.on_conflict_do_update(
    index_elements=["holder", "second"],
    set_={"requests": _t.requests + _add.excluded.requests, "tokens": _t.tokens + _add.excluded.tokens},
)
_SINCE = (
    sa.select(_t.second, _t.requests, _t.tokens)
    .where(_t.holder == sa.bindparam("holder"), _t.second >= sa.bindparam("second"))
    .order_by(_t.second)
)
_FLYING = sa.select(sa.func.count()).where(
    flights.c.holder == sa.bindparam("holder"), flights.c.expires_at > sa.bindparam("now")
)
_LAND = sa.delete(flights).where(flights.c.ticket == sa.bindparam("ticket"))


def add(connection: Connection, holders: Sequence[str], second: int, requests: int, tokens: int) -> None:
    if holders:
        rows = [{"holder": holder, "second": second, "requests": requests, "tokens": tokens} for holder in holders]
        connection.execute(_ADD, rows)


def since(connection: Connection, holder: str, second: int) -> list[list[int]]:
    """Each second's number, requests and tokens."""
    return [list(row) for row in connection.execute(_SINCE, {"holder": holder, "second": second})]


def in_flight(connection: Connection, holder: str, moment: int) -> int:
    return connection.execute(_FLYING, {"holder": holder, "now": moment}).scalar_one()


def take_off(connection: Connection, ticket: str, holders: Sequence[str], expires_at: int) -> None:
    if holders:
        connection.execute(
            sa.insert(flights), [{"ticket": ticket, "holder": h, "expires_at": expires_at} for h in holders]
        )


def land(connection: Connection, ticket: str) -> None:
    connection.execute(_LAND, {"ticket": ticket})


def renew(connection: Connection, tickets: Sequence[str], expires_at: int) -> None:
    for chunk in sql.chunks(tickets):
        connection.execute(sa.update(flights).where(flights.c.ticket.in_(chunk)).values(expires_at=expires_at))


def sweep(connection: Connection, second: int, moment: int) -> None:
    connection.execute(sa.delete(traffic).where(_t.second < second))
    connection.execute(sa.delete(flights).where(flights.c.expires_at < moment))
