"""Memory as the gateway uses it for a caller's assistant, whether it is held here or at a hub."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from msgspec import structs

from loregate.hooks import Hooks, Save
from loregate.memory.assistant import Assistant
from loregate.memory.capture import Turn
from loregate.memory.extraction_prompt import Prompt
from loregate.memory.recall import Context, Recalled, Review
from loregate.stamps import DAY, now
from loregate.storage import Connection, erasures, jobs, provenance
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.jobs import Job

FAILED_JOBS_KEPT_FOR = 7 * DAY

Ask = Callable[[Key, Prompt], Awaitable[str]]  # puts a question to the extraction model


class MemoryService(ABC):
    def __init__(self, database: Database, hooks: Hooks, assistant: Assistant) -> None:
        self._database, self._hooks = database, hooks
        self.assistant = assistant

    @abstractmethod
    async def recall(self, key: Key, subject: str | None, text: str, context: Context) -> Recalled:
        """With no text, it gives only pins and corrections."""

    @abstractmethod
    async def review(self, key: Key, subject: str | None, ids: list[str]) -> Review: ...

    @abstractmethod
    def erased(self, connection: Connection, ids: list[str]) -> set[str]:
        """Those that were deleted while a request had them in view, as far as this transaction can tell."""

    async def capture(self, key: Key, turn: Turn) -> Callable[[Connection], None]:
        """The step that saves a turn, for the transaction that commits it."""
        if self._hooks.watch_saves and turn.extract:
            texts = {"content": turn.user_text, "reply": turn.reply_text}
            await self._hooks.run(Save("chat", key.user_id, key.team_id, turn.subject, texts))
            turn = structs.replace(turn, user_text=texts.get("content", ""), reply_text=texts.get("reply", ""))
        return self._saving(key, turn)

    @abstractmethod
    def _saving(self, key: Key, turn: Turn) -> Callable[[Connection], None]: ...

    @abstractmethod
    async def process(self, turns: list[Job], ask: Ask) -> None:
        """Finish leased jobs."""

    async def sweep(self) -> None:
        def sweep(connection: Connection) -> None:
            provenance.sweep(connection, now())
            jobs.sweep(connection, now() - FAILED_JOBS_KEPT_FOR)
            erasures.sweep(connection, now() - FAILED_JOBS_KEPT_FOR)  # an edge may hold a turn back that long

        await self._database.write(sweep)
        await self._database.purge()
