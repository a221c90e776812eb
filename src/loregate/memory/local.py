"""Memory in this gateway's own database. Each operation checks permissions there."""

from collections.abc import Callable
from contextlib import suppress

from loregate.access.visibility import Grants, Use
from loregate.hooks import Refused
from loregate.memory import capture, extraction, recall, records
from loregate.memory.capture import Turn
from loregate.memory.core import Core
from loregate.memory.extraction_prompt import parse
from loregate.memory.local_assistant import LocalAssistant
from loregate.memory.query import Query
from loregate.memory.recall import Context, Recalled, Review
from loregate.memory.records import Draft
from loregate.memory.service import Ask, MemoryService
from loregate.stamps import DAY, now
from loregate.storage import Connection, memories, provenance, spaces
from loregate.storage.accounts import Key
from loregate.storage.jobs import Job

_SWEEP_BATCH = 1000


class LocalMemory(MemoryService):
    def __init__(self, core: Core) -> None:
        super().__init__(core.database, core.hooks, LocalAssistant(core))
        self._core = core

    async def recall(self, key: Key, subject: str | None, text: str, context: Context) -> Recalled:
        config = self._core.config

        def read(connection: Connection, queries: list[Query]) -> Recalled:
            view = Grants.load(connection, key.id).view(Use.RECALL, subject)
            return recall.recall(connection, self._core.searcher, view, queries, context, config.recall_tokens)

        longer = text and Query.of_follow_up(context.before, text)
        # Keyword recall still fits within the deadline when the embedder does not.
        timeout_s = config.recall_timeout_ms * 0.6 / 1000
        return await self._core.search([Query.of(text), *([longer] if longer else [])], read, timeout_s)

    async def review(self, key: Key, subject: str | None, ids: list[str]) -> Review:
        def read(connection: Connection) -> Review:
            return recall.review(connection, Grants.load(connection, key.id).view(Use.RECALL, subject), ids)

        return await self._database.read(read)

    def erased(self, connection: Connection, ids: list[str]) -> set[str]:
        missing = list(set(ids) - memories.existing(connection, ids))
        return set(missing) - provenance.received(connection, missing)

    def _saving(self, key: Key, turn: Turn) -> Callable[[Connection], None]:
        embedder, delay = self._core.embedder, self._core.config.extraction_delay_ms * 1000

        def save(connection: Connection) -> None:
            grants = Grants.load(connection, key.id)
            if grants.may_save and (job := capture.queue(connection, key, turn, delay)):
                grants.view(Use.SAVE, turn.subject)
                capture.make_pending(connection, grants, job, vector, embedder.stamp)

        vector = embedder.recent(Query.focus_of(turn.user_text))  # a pending memory is not worth a second one
        return save

    async def process(self, turns: list[Job], ask: Ask) -> None:
        prepared = await self._core.search(
            [Query.of_statement(job.user_text) for job in turns],
            lambda connection, queries: extraction.prepare(connection, self._core.searcher, turns, queries),
        )
        answer = await ask(prepared.grants.key, prepared.prompt)
        drafts = []
        for proposal in extraction.verify(prepared, parse(answer)):
            with suppress(Refused):
                memory = await self._core.vetted(proposal.memory)
                drafts.append((proposal, Draft(memory, await self._core.index(memory), proposal.turn)))
        await self._database.write_in(turns[0].owner, extraction.apply, prepared, drafts)

    async def sweep(self) -> None:
        def sweep_some(connection: Connection) -> int:
            expired = memories.expired(connection, now(), _SWEEP_BATCH)
            memories.delete(connection, [memory for memory in expired if memory.status == "pending"])
            records.erase(connection, [memory for memory in expired if memory.status == "forgotten"])
            spaces.sweep(connection, now() - DAY)
            return len(expired)

        while await self._database.write(sweep_some) == _SWEEP_BATCH:
            pass
        await super().sweep()
