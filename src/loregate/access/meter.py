"""Usage rows wait here, and are written in batches, off the path of any request."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from loregate.access.limits import holder_names
from loregate.logs import warn_recurring
from loregate.stamps import DAY
from loregate.storage import Connection, erasures, usage, usage_totals
from loregate.storage.database import Database
from loregate.storage.usage import Prompt, UsageRow

FLUSH_INTERVAL_S = 0.25
_MOST_WAITING = 500_000
_MOST_WAITING_PROMPTS = 2000


class Meter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows: list[UsageRow] = []
        self._prompts: list[Callable[[], Prompt]] = []
        self._flushing = asyncio.Lock()

    def add(self, row: UsageRow) -> None:
        if len(self._rows) < _MOST_WAITING:
            self._rows.append(row)
        else:
            warn_recurring("a usage row is lost: the database has been down for too long", request_id=row.request_id)

    def add_prompt(self, make: Callable[[], Prompt]) -> None:
        """`make` runs later, in another thread."""
        if len(self._prompts) < _MOST_WAITING_PROMPTS:
            self._prompts.append(make)
        else:
            warn_recurring("a prompt is not logged: too many are waiting for the database")

    async def flush(self) -> None:
        """When this returns, every row that was added before it is in the database."""
        await asyncio.shield(self._flush())

    async def spent(self, holder: str, first_day: int) -> float:
        """Exact at the moment that it returns: what is stored, and what waits here."""
        async with self._flushing:
            stored = await self._database.read(usage.spent, holder, first_day)
            waiting = (row for row in self._rows if holder in holder_names(row.key_id, row.user_id, row.team_id))
            return stored + sum(row.cost_usd or 0 for row in waiting if row.created_at // DAY >= first_day)

    async def _flush(self) -> None:
        async with self._flushing:
            rows, makers = self._rows[:], self._prompts[:]
            if rows or makers:
                prompts = await asyncio.to_thread(lambda: [make() for make in makers]) if makers else []
                await self._database.write_in("usage", _write, rows, prompts)
                del self._rows[: len(rows)], self._prompts[: len(makers)]


def _write(connection: Connection, rows: Sequence[UsageRow], prompts: Sequence[Prompt]) -> None:
    by_key: defaultdict[tuple[str | None, str | None, str | None, int], float] = defaultdict(float)
    for row in rows:
        if row.cost_usd:
            by_key[row.key_id, row.user_id, row.team_id, row.created_at // DAY] += row.cost_usd
    amounts: defaultdict[tuple[str, int], float] = defaultdict(float)
    for (key_id, user_id, team_id, day), usd in by_key.items():
        for holder in holder_names(key_id, user_id, team_id):
            amounts[holder, day] += usd
    kept = [each for each in prompts if not erasures.overtook(connection, each.request_id, each.owner, each.subject)]
    usage.add(connection, rows, kept)
    usage_totals.add(connection, rows)
    usage.add_spend(connection, amounts)
