"""Deletes what has been kept for as long as the configuration allows."""

from loregate.config import Config
from loregate.memory.service import MemoryService
from loregate.stamps import DAY, now
from loregate.storage import ledger, responses, summaries, usage, usage_totals
from loregate.storage.database import Database

SWEEP_INTERVAL_S = 600
_RESPONSES_AT_ONCE = 200


class Retention:
    def __init__(self, config: Config, database: Database, memory: MemoryService) -> None:
        self._config, self._database, self._memory = config, database, memory

    async def sweep(self) -> None:
        config, write = self._config, self._database.write
        await write(ledger.sweep, _ago(config.memory.ledger_days), config.memory.ledger_entries)
        await write(usage.sweep, _ago(config.usage_days), _ago(config.prompt_log_days))
        await write(usage_totals.sweep, _ago(config.usage_days))
        await write(summaries.sweep, _ago(config.memory.ledger_days))
        while await write(responses.sweep, _RESPONSES_AT_ONCE):
            pass
        await self._memory.sweep()


def _ago(days: int) -> int:
    return now() - days * DAY
