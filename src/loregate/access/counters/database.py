"""Traffic, counted in the database."""

from collections.abc import Sequence

from loregate.access.counters.base import FLIGHT_LEASE, Corrections, Ticket, Traffic
from loregate.access.limits import WINDOW_S, Window, check_concurrency
from loregate.stamps import SECOND, now
from loregate.storage import Connection, traffic
from loregate.storage.database import Database

_SCOPE = "traffic"


class DatabaseTraffic(Traffic):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def admit(self, ticket: Ticket) -> None:
        def admit(connection: Connection) -> None:
            holders, moment = ticket.holders, now()
            for holder in holders.rated:
                Window(traffic.since(connection, holder.name, ticket.second - WINDOW_S)).check(holder, ticket.second)
            for holder in holders.capped:
                check_concurrency(holder, traffic.in_flight(connection, holder.name, moment))
            traffic.add(connection, [holder.name for holder in holders.rated], ticket.second, 1, ticket.estimate)
            traffic.take_off(connection, ticket.id, [holder.name for holder in holders.capped], moment + FLIGHT_LEASE)

        await self._database.write_in(_SCOPE, admit)

    async def settle(self, ticket: Ticket, corrections: Corrections) -> None:
        def land(connection: Connection) -> None:
            traffic.land(connection, ticket.id)
            for second, tokens in corrections:
                traffic.add(connection, [holder.name for holder in ticket.holders.rated], second, 0, tokens)

        await self._database.write_in(_SCOPE, land)

    async def upkeep(self, flying: Sequence[Ticket]) -> None:
        def keep(connection: Connection) -> None:
            traffic.renew(connection, [ticket.id for ticket in flying], now() + FLIGHT_LEASE)
            traffic.sweep(connection, now() // SECOND - WINDOW_S, now())

        await self._database.write_in(_SCOPE, keep)
