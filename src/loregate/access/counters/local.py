"""Traffic, counted in this process."""

from collections import defaultdict

from loregate.access.counters.base import Ticket
from loregate.access.limits import Window, check_concurrency
from loregate.storage.usage import UsageRow


class LocalTraffic:
    def __init__(self) -> None:
        self._windows: defaultdict[str, Window] = defaultdict(Window)
        self._in_flight: defaultdict[str, int] = defaultdict(int)

    def admit(self, ticket: Ticket) -> None:
        holders = ticket.holders
        for holder in holders.rated:
            self._windows[holder.name].check(holder, ticket.second)
        for holder in holders.capped:
            check_concurrency(holder, self._in_flight[holder.name])
        for holder in holders.rated:
            self._windows[holder.name].add(ticket.second, 1, ticket.estimate)
        for holder in holders.capped:
            self._in_flight[holder.name] += 1

    def settle(self, ticket: Ticket, row: UsageRow) -> None:
        for holder in ticket.holders.rated:
            for second, tokens in ticket.corrections(row):
                self._windows[holder.name].add(second, 0, tokens)
        for holder in ticket.holders.capped:
            self._in_flight[holder.name] -= 1
