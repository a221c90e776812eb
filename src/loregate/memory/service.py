"""Memory as the gateway uses it for a caller's assistant. Each operation checks permissions in the database."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import structs

from loregate.access.visibility import Grants, Use
from loregate.hooks import Refused, Save
from loregate.memory import capture, extraction, recall, records
from loregate.memory.assistant import Assistant
from loregate.memory.capture import Turn
from loregate.memory.core import Core
from loregate.memory.extraction import Extraction
from loregate.memory.extraction_prompt import parse
from loregate.memory.query import Query
from loregate.memory.recall import Context, Recalled
from loregate.memory.records import Draft
from loregate.stamps import DAY, now
from loregate.storage import Connection, erasures, jobs, memories, provenance, spaces
from loregate.storage.accounts import Key
from loregate.storage.jobs import Job

FAILED_JOBS_KEPT_FOR = 7 * DAY
_SWEEP_BATCH = 1000


class MemoryService:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.database
        self.assistant = Assistant(core)

    async def recall(self, key: Key, subject: str | None, text: str, context: Context) -> Recalled:
        """With no text, it gives only pins and corrections."""
        config = self._core.config
        # Keyword recall still fits within the deadline when the embedder does not.
        timeout_s = config.recall_timeout_ms * 0.6 / 1000
        query, others = await self._core.embed(Query.of(text), timeout_s), []
        if text and (longer := Query.of_follow_up(context.before, text)):
            others.append(longer if query.unembedded else await self._core.embed(longer, timeout_s / 2))

        def read(connection: Connection) -> Recalled:
            view = Grants.load(connection, key.id).view(Use.RECALL, subject)
            return recall.recall(connection, self._core.searcher, view, query, context, config.recall_tokens, *others)

        return await self._core.searching(read)

    async def withdrawn(self, key: Key, subject: str | None, ids: list[str]) -> set[str]:
        def read(connection: Connection) -> set[str]:
            return recall.withdrawn(connection, Grants.load(connection, key.id).view(Use.RECALL, subject), ids)

        return await self._database.read(read)

    def erased(self, connection: Connection, ids: list[str]) -> set[str]:
        """Those that were deleted while a request had them in view."""
        missing = list(set(ids) - memories.existing(connection, ids))
        return set(missing) - provenance.received(connection, missing)

    async def capture(self, key: Key, turn: Turn) -> Callable[[Connection], None]:
        """The step that saves a turn, for the transaction that commits it."""
        embedder = self._core.embedder
        if self._core.hooks.watch_saves and turn.extract:
            texts = {"content": turn.user_text, "reply": turn.reply_text}
            await self._core.hooks.run(Save("chat", key.user_id, key.team_id, turn.subject, texts))
            turn = structs.replace(turn, user_text=texts.get("content", ""), reply_text=texts.get("reply", ""))
        turn = structs.replace(turn, vector=embedder.recent(Query.focus_of(turn.user_text)))
        delay = self._core.config.extraction_delay_ms * 1000
        return lambda connection: capture.capture(
            connection, Grants.load(connection, key.id), turn, delay, embedder.stamp
        )

    async def prepare_extraction(self, turns: list[Job]) -> Extraction:
        queries = [await self._core.embed(Query.of_statement(job.user_text)) for job in turns]
        return await self._core.searching(extraction.prepare, self._core.searcher, turns, queries)

    async def apply_extraction(self, prepared: Extraction, answer: str) -> int:
        drafts = []
        for proposal in extraction.verify(prepared, parse(answer)):
            with suppress(Refused):
                memory = await self._core.vetted(proposal.memory)
                drafts.append((proposal, Draft(memory, await self._core.index(memory), proposal.turn)))
        return await self._database.write(extraction.apply, prepared, drafts)

    async def sweep(self) -> None:
        def sweep_some(connection: Connection) -> int:
            expired = memories.expired(connection, now(), _SWEEP_BATCH)
            memories.delete(connection, [memory for memory in expired if memory.status == "pending"])
            records.erase(connection, [memory for memory in expired if memory.status == "forgotten"])
            provenance.sweep(connection, now())
            jobs.sweep(connection, now() - FAILED_JOBS_KEPT_FOR)
            spaces.sweep(connection, now() - DAY)
            erasures.sweep(connection, now() - DAY)
            return len(expired)

        while await self._database.write(sweep_some) == _SWEEP_BATCH:
            pass
        await self._database.purge()
