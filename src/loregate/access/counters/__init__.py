"""Counts rounds against their limits: in this process while it is alone, and else in a store that all share."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from loregate.access.counters.base import Ticket, Traffic
from loregate.access.counters.local import LocalTraffic
from loregate.access.fleet import Fleet
from loregate.access.limits import Holder, Holders, check_budget, holder_names, period_days
from loregate.access.meter import Meter
from loregate.errors import LoregateError, Unavailable
from loregate.logs import warn_recurring
from loregate.stamps import DAY, SECOND, new_id, now
from loregate.storage import usage
from loregate.storage.database import Database
from loregate.storage.usage import UsageRow

RECOVERY_INTERVAL_S = 0.5
_PATIENCE_S = 3


class Counters:
    """While the shared store is down, each process holds the whole limits by itself, and says so."""

    def __init__(self, database: Database, meter: Meter, fleet: Fleet, shared: Traffic) -> None:
        self._database, self._meter, self._fleet, self._shared = database, meter, fleet, shared
        self._local = LocalTraffic()
        self._spent: dict[str, float] = {}
        # Where `_spent` is exact: the period's first day, and when the holder was made.
        self._counted_from: dict[str, tuple[int, int]] = {}
        self._down = False  # until upkeep finds the store working, so that no request waits to find out
        self._flying: dict[str, Ticket] = {}
        self._settling: set[asyncio.Future[None]] = set()

    async def admit(self, holders: Holders, estimate: int) -> Ticket:
        """Or raise `LimitReached`. A refused round counts for nothing."""
        moment, alone = now(), self._fleet.alone
        for holder in holders.budgeted:
            start = (period_days(holder.limits.budget_period, moment // DAY)[0], holder.limits.created_at)
            if not alone:
                await self._read_spend(holder, start[0])
            elif self._counted_from.get(holder.name) != start:
                self._spent[holder.name] = await self._meter.spent(holder.name, start[0])
                self._counted_from[holder.name] = start
            check_budget(holder, self._spent[holder.name], moment)
        if not alone and (holders.rated or holders.capped) and not self._down:
            try:
                return await self._admit_shared(Ticket(holders, moment // SECOND, estimate, new_id("round")))
            except Unavailable as error:
                self._failed(error)
        self._local.admit(ticket := Ticket(holders, moment // SECOND, estimate))
        return ticket

    def settle(self, ticket: Ticket, row: UsageRow) -> asyncio.Future[Any] | None:
        """Other processes see the round as over once the future, if there is one, is done."""
        self._meter.add(row)
        for name in holder_names(row.key_id, row.user_id, row.team_id) if row.cost_usd and self._spent else ():
            if name in self._spent:
                self._spent[name] += row.cost_usd or 0
        if not ticket.id:
            self._local.settle(ticket, row)
        if not ticket.id and (self._fleet.alone or not ticket.holders.budgeted):
            return None
        settling = self._later(ticket, row)
        return None if self._down else asyncio.ensure_future(asyncio.wait([settling], timeout=_PATIENCE_S))

    async def upkeep(self) -> None:
        if not self._fleet.alone:
            self._counted_from.clear()
            await self._shared.upkeep(list(self._flying.values()))
            self._down = False

    async def recover(self) -> None:
        if self._down:
            await self.upkeep()

    async def close(self) -> None:
        await asyncio.gather(*self._settling)
        await self._shared.close()

    def _failed(self, error: Unavailable) -> None:
        self._down = True
        warn_recurring("limits are counted by each process apart until their store is back", cause=error.message)

    async def _read_spend(self, holder: Holder, first_day: int) -> None:
        self._counted_from.pop(holder.name, None)
        try:
            self._spent[holder.name] = await _in_time(self._database.read(usage.spent, holder.name, first_day))
        except Unavailable:
            if holder.name not in self._spent:
                raise

    async def _admit_shared(self, ticket: Ticket) -> Ticket:
        admission = asyncio.ensure_future(self._shared.admit(ticket))
        try:
            await _in_time(asyncio.shield(admission))
        except asyncio.CancelledError, Unavailable:  # if it gets a place after all, that is given back
            admission.add_done_callback(lambda done: done.exception() or self._later(ticket, None))
            raise
        self._flying[ticket.id] = ticket
        return ticket

    def _later(self, ticket: Ticket, row: UsageRow | None) -> asyncio.Future[None]:
        async def settle() -> None:
            try:
                if ticket.id:
                    await self._shared.settle(ticket, ticket.corrections(row) if row else ())
                if ticket.holders.budgeted:
                    await self._meter.flush()
            except LoregateError as error:
                warn_recurring("a round could not be settled against its limits", cause=error.message)

        self._flying.pop(ticket.id, None)
        self._settling.add(settling := asyncio.ensure_future(settle()))
        settling.add_done_callback(self._settling.discard)
        return settling


async def _in_time[T](answer: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(_PATIENCE_S):
            return await answer
    except TimeoutError:
        raise Unavailable("The store that holds the limits does not answer.") from None
