"""On an edge gateway: what was erased at its hub is erased here too."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, structs

from loregate.access.hub import Hub, local_user
from loregate.access.meter import Meter
from loregate.config import MemoryConfig
from loregate.errors import LoregateError
from loregate.gateway.erasure import erase_words
from loregate.memory.remote import MOST_IDS, RemoteMemory
from loregate.memory.service import FAILED_JOBS_KEPT_FOR
from loregate.stamps import SECOND, now
from loregate.storage import Connection, erasures
from loregate.storage.accounts import user_owner
from loregate.storage.database import Database
from loregate.storage.erasures import Erased

_OVERLAP = 60 * SECOND  # an erasure is dated before it commits, so they may come to light out of order


class _Page(Struct):
    erasures: list[Erased]


class HubErasures:
    def __init__(self, config: MemoryConfig, database: Database, meter: Meter, hub: Hub, memory: RemoteMemory) -> None:
        self._config, self._database, self._meter, self._hub, self._memory = config, database, meter, hub, memory
        self._newest = 0

    async def follow_memories(self) -> None:
        with _where_the_hub_tells():
            await self._memory.follow_deletions()

    async def follow_owners(self) -> None:
        # Further back, the edge has swept its record of those that it has applied.
        after = max(self._newest - _OVERLAP, now() - FAILED_JOBS_KEPT_FOR)
        with _where_the_hub_tells():
            while True:
                page = await self._hub.ask("erasures", None, {"after": after}, _Page, self._config.remember_timeout_ms)
                await self._apply(page.erasures)
                if len(page.erasures) < MOST_IDS:
                    return
                after = page.erasures[-1].at

    async def _apply(self, theirs: list[Erased]) -> None:
        ours = [structs.replace(each, owner=user_owner(local_user(each.owner))) for each in theirs]

        def unapplied(connection: Connection) -> list[Erased]:
            return [each for each in ours if not erasures.recorded(connection, each)]

        def write(connection: Connection) -> None:
            for each in unapplied(connection):
                erase_words(connection, each, spare_later_turns=True)

        if ours and await self._database.read(unapplied):
            await self._meter.flush()  # logged prompts may be waiting there
            await self._database.write(write)
            await self._database.purge()
        self._newest = max([self._newest, *(each.at for each in ours)])


@contextmanager
def _where_the_hub_tells() -> Iterator[None]:
    """Otari's hubs have no such routes."""
    try:
        yield
    except LoregateError as error:
        if error.status != 404:
            raise
