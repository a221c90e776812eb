"""A request only appends to a list here. The counting is done in batches, off its path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from loregate.errors import Unavailable
from loregate.providers.catalog import Catalog
from loregate.storage import jobs
from loregate.storage.database import Database
from loregate.storage.usage import UsageRow
from loregate.underway import Underway

if TYPE_CHECKING:
    from loregate.telemetry.instruments import Instruments

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_by_workers() -> Iterator[None]:
    """Processes that are started within this count in files, so that any of them can answer for all."""
    with TemporaryDirectory(prefix="loregate-metrics-") as os.environ[_FOLDER_VARIABLE]:
        yield


class Metrics:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database, self._catalog = database, catalog
        self.rounds: list[UsageRow] = []
        self.requests: list[Underway] = []

    async def flush(self) -> None:
        rounds, requests = self.rounds, self.requests
        if rounds or requests:
            self.rounds, self.requests = [], []
            self._instruments.count_rounds(rounds)
            self._instruments.count_requests(requests)

    async def exposition(self) -> bytes:
        await self.flush()
        try:
            backlog = await self._database.read(jobs.backlog)
        except Unavailable:
            backlog = None
        return self._instruments.exposition(backlog, os.environ.get(_FOLDER_VARIABLE))

    @cached_property
    def _instruments(self) -> Instruments:
        from loregate.telemetry.instruments import Instruments

        return Instruments({target.name for targets in self._catalog.aliases.values() for target in targets})
