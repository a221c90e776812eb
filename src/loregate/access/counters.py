"""Where rounds are counted against their limits: in this process when it is the only one, else in the database."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict

from msgspec import Struct

from loregate.access.limits import (
    WINDOW_S,
    Holders,
    Window,
    check_budget,
    check_concurrency,
    holder_names,
    period_days,
    spent_in_period,
)
from loregate.access.meter import Meter
from loregate.errors import LoregateError
from loregate.logs import log
from loregate.stamps import DAY, SECOND, new_id, now
from loregate.storage import Connection, traffic
from loregate.storage.database import Database
from loregate.storage.usage import UsageRow

UPKEEP_INTERVAL_S = 5
_FLIGHT_LEASE = 4 * UPKEEP_INTERVAL_S * SECOND


class Ticket(Struct, frozen=True):
    """An admitted round. Its estimated tokens count until it is settled, so that parallel rounds see each other."""

    holders: Holders
    second: int
    estimate: int
    id: str = ""

    def corrections(self, row: UsageRow) -> tuple[tuple[int, int], tuple[int, int]]:
        """By second: the estimate is taken back, and the real tokens count from when they were known."""
        return (self.second, -self.estimate), (row.created_at // SECOND, row.input_tokens + row.output_tokens)


class Counters(ABC):
    @abstractmethod
    async def admit(self, holders: Holders, estimate: int) -> Ticket:
        """Or raise `LimitReached`. A refused round counts for nothing."""

    @abstractmethod
    def settle(self, ticket: Ticket, row: UsageRow) -> "asyncio.Future[None] | None":
        """Other processes see the round as over once the future, if there is one, is done."""

    async def upkeep(self) -> None:  # noqa: B027
        """Runs every few seconds."""


class LocalCounters(Counters):
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._windows: defaultdict[str, Window] = defaultdict(Window)
        self._in_flight: defaultdict[str, int] = defaultdict(int)
        self._spent: dict[str, float] = {}
        self._counted_from: dict[str, tuple[int, int]] = {}  # the period's first day, and when the holder was made

    async def admit(self, holders: Holders, estimate: int) -> Ticket:
        moment = now()
        for holder in holders.budgeted:
            first_day = period_days(holder.limits.budget_period, moment // DAY)[0]
            if self._counted_from.get(holder.name) != (start := (first_day, holder.limits.created_at)):
                self._spent[holder.name] = await self._meter.spent(holder.name, first_day)
                self._counted_from[holder.name] = start
            check_budget(holder, self._spent[holder.name], moment)
        second = moment // SECOND
        for holder in holders.rated:
            self._windows[holder.name].check(holder, second)
        for holder in holders.capped:
            check_concurrency(holder, self._in_flight[holder.name])
        for holder in holders.rated:
            self._windows[holder.name].add(second, 1, estimate)
        for holder in holders.capped:
            self._in_flight[holder.name] += 1
        return Ticket(holders, second, estimate)

    def settle(self, ticket: Ticket, row: UsageRow) -> None:
        self._meter.add(row)
        for holder in ticket.holders.rated:
            for second, tokens in ticket.corrections(row):
                self._windows[holder.name].add(second, 0, tokens)
        for holder in ticket.holders.capped:
            self._in_flight[holder.name] -= 1
        if row.cost_usd:
            for name in holder_names(row.key_id, row.user_id, row.team_id):
                if name in self._spent:
                    self._spent[name] += row.cost_usd


class DatabaseCounters(Counters):
    """A round whose holders have no limit costs nothing here."""

    def __init__(self, database: Database, meter: Meter) -> None:
        self._database = database
        self._meter = meter
        self._flying: set[str] = set()
        self._settling: set[asyncio.Future[None]] = set()

    async def admit(self, holders: Holders, estimate: int) -> Ticket:
        ticket = Ticket(holders, now() // SECOND, estimate, new_id("round"))
        if holders.rated or holders.capped:
            admission = self._database.write(_admit, ticket)
            try:
                await asyncio.shield(admission)
            except asyncio.CancelledError:  # the client has left, and its place must not wait for the lease's end
                admission.add_done_callback(
                    lambda done: done.exception() or self._database.write(traffic.land, ticket.id)
                )
                raise
            self._flying.add(ticket.id)
        elif holders.budgeted:
            await self._database.read(_admit, ticket)
        return ticket

    def settle(self, ticket: Ticket, row: UsageRow) -> "asyncio.Future[None] | None":
        self._meter.add(row)
        self._flying.discard(ticket.id)
        if ticket.holders == Holders():
            return None
        self._settling.add(settling := asyncio.ensure_future(self._settle(ticket, row)))
        settling.add_done_callback(self._settling.discard)
        return settling

    async def upkeep(self) -> None:
        def keep(connection: Connection, tickets: list[str]) -> None:
            traffic.renew(connection, tickets, now() + _FLIGHT_LEASE)
            traffic.sweep(connection, now() // SECOND - WINDOW_S, now())

        await self._database.write(keep, list(self._flying))

    async def _settle(self, ticket: Ticket, row: UsageRow) -> None:
        def land(connection: Connection) -> None:
            traffic.land(connection, ticket.id)
            for second, tokens in ticket.corrections(row):
                traffic.add(connection, [holder.name for holder in ticket.holders.rated], second, 0, tokens)

        try:
            if ticket.holders.budgeted:
                await self._meter.flush()
            if ticket.holders.rated or ticket.holders.capped:
                await self._database.write(land)
        except LoregateError as error:
            log.warning("a round could not be settled against its limits", cause=error.message)


def _admit(connection: Connection, ticket: Ticket) -> None:
    holders, moment = ticket.holders, now()
    for holder in holders.budgeted:
        check_budget(holder, spent_in_period(connection, holder.name, holder.limits), moment)
    for holder in holders.rated:
        Window(traffic.since(connection, holder.name, ticket.second - WINDOW_S)).check(holder, ticket.second)
    for holder in holders.capped:
        check_concurrency(holder, traffic.in_flight(connection, holder.name, moment))
    traffic.add(connection, [holder.name for holder in holders.rated], ticket.second, 1, ticket.estimate)
    traffic.take_off(connection, ticket.id, [holder.name for holder in holders.capped], moment + _FLIGHT_LEASE)
