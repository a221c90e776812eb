"""This process among the others that use its database."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps

from loregate.errors import Unavailable
from loregate.logs import log
from loregate.stamps import SECOND, new_id, now
from loregate.storage import leases
from loregate.storage.database import Database

WATCH_INTERVAL_S = 0.5
_PRESENT_FOR_S = 15
_SCOPE = "leases"


class Fleet:
    def __init__(self, database: Database, *, expected: bool) -> None:
        """`expected`: the configuration says that there may be others. If not, one may still be started by hand."""
        self._database = database
        self._id = new_id("process")
        self._expected = expected
        self._renewed_at = -float(_PRESENT_FOR_S)
        self.alone = not expected

    async def watch(self) -> None:
        if time.monotonic() - self._renewed_at > _PRESENT_FOR_S / 3:
            await self.take(self._id, _PRESENT_FOR_S)
            self._renewed_at = time.monotonic()
        if not self._expected:
            others = await self._database.read(leases.other_processes, self._id)
            if others and self.alone:
                log.info("another process uses this database, or did until just now: limits are counted there")
            self.alone = not others

    async def take(self, task: str, seconds: float) -> bool:
        return await self._database.write_in(_SCOPE, leases.take, task, self._id, now() + int(seconds * SECOND))

    def one_at_a_time(self, work: Callable[[], Awaitable[None]], interval_s: float) -> Callable[[], Awaitable[None]]:
        """The lease outlasts a run, so that no other process repeats it, but not the interval."""
        task, lease_s = work.__qualname__, 0.9 * interval_s

        @wraps(work)
        async def run() -> None:
            if await self.take(task, lease_s):
                running = asyncio.ensure_future(work())
                try:
                    while not (await asyncio.wait([running], timeout=lease_s / 3))[0]:
                        if not await self.take(task, lease_s):
                            return
                    running.result()
                finally:
                    running.cancel()

        return run

    async def leave(self) -> None:
        with suppress(Unavailable):  # they run out by themselves
            await self._database.write_in(_SCOPE, leases.release_all, self._id)
