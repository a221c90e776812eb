"""An assistant's tools on this gateway's own memories. Each operation checks permissions in the database."""

from msgspec import structs

from loregate.access.visibility import Grants, Use
from loregate.errors import Conflict, Forbidden, NotFound
from loregate.memory import lines, recall, records, sentences
from loregate.memory.assistant import Assistant, Fact, Found
from loregate.memory.core import Core
from loregate.memory.query import Query
from loregate.memory.records import Draft
from loregate.memory.search import Hit, Scope
from loregate.storage import Connection, erasures, memories, provenance
from loregate.storage.accounts import Key
from loregate.storage.ledger import Quote
from loregate.storage.memories import Memory
from loregate.storage.view import View

_READ_BUDGETS = 4  # a memory that is asked for by id may take this many times the budget of a search
_RESERVED_TOKENS = 40  # for the lines around a search's memories


class LocalAssistant(Assistant):
    def __init__(self, core: Core) -> None:
        super().__init__(core.database)
        self._core = core

    async def search(self, key: Key, subject: str | None, text: str, limit: int) -> Found:
        config = self._core.config

        def read(connection: Connection, queries: list[Query]) -> Found:
            (query,) = queries
            view = Grants.load(connection, key.id).view(Use.RECALL, subject)
            found = self._core.searcher.search(connection, view, query, limit + 1, Scope(for_model=True))
            # The model asked, so a doubtful match is worth more to it than it is in a prompt.
            hits = [hit for hit in found if hit.rank and hit.rank.plausible(config.relevance_floor)]
            quotes = _fitted(view, hits[:limit], set(query.words), config.recall_tokens - _RESERVED_TOKENS)
            return Found(quotes, more=len(quotes) < len(hits))

        return await self._core.search([Query.of(text)], read)

    async def read(self, key: Key, subject: str | None, memory_id: str) -> Found:
        def read(connection: Connection) -> Found:
            view = Grants.load(connection, key.id).view(Use.RECALL, subject)
            memory = _recallable(connection, view, memory_id)
            notes = {"title": memory.title, "use when": memory.when_to_use, "quote": memory.evidence}
            text = " | ".join([memory.content, *(f"{name}: {note}" for name, note in notes.items() if note)])
            most = _READ_BUDGETS * self._core.config.recall_tokens * lines.CHARACTERS_IN_A_TOKEN
            text = sentences.clip(text, most * len(text) // lines.size(text))
            return Found([lines.quote(memory, _line(view, memory, text))])

        return await self._database.read(read)

    async def keep(self, key: Key, subject: str | None, request_id: str, fact: Fact) -> str:
        grants, turn = await self._database.read(Grants.load, key.id), fact.turn
        memory = records.new(grants, grants.view(Use.SAVE, subject).subject, fact.memory.content, fact.memory.origin)
        memory = structs.replace(memory, **{name: getattr(fact.memory, name) for name in Fact.FIELDS})
        memory = await self._core.vetted(memory)
        draft = Draft(memory, await self._core.index(memory), turn)

        def write(connection: Connection) -> str:
            view = Grants.load(connection, key.id).view(Use.SAVE, subject)
            barred = turn and provenance.barred(connection, turn)
            if barred or erasures.overtook(connection, request_id, key.owner, subject or ""):
                raise Forbidden("what was saved from this turn has been deleted, so nothing more is saved from it")
            replaced = memories.by_id(connection, view, [(fact.replaces or "").replace("\0", "")])
            return records.save(connection, draft, replaces=next(iter(replaced), None)).id

        return await self._database.write_in(key.owner, write)

    async def forget(self, key: Key, subject: str | None, memory_id: str, *, asked: bool) -> None:
        """`asked`: the request named the memory tools itself."""

        def write(connection: Connection) -> None:
            grants = Grants.load(connection, key.id)
            view = grants.view(Use.SAVE, subject)
            if not (asked or grants.settings.agent_forget):
                raise Forbidden("Assistants may not forget memories.")
            memory = _recallable(connection, view, memory_id)
            if memory.status == "pending":
                raise Conflict("This is still being saved. Search again shortly, and forget the facts that it gave.")
            records.forget(connection, memory)

        await self._database.write_in(key.owner, write)


def _recallable(connection: Connection, view: View, memory_id: str) -> Memory:
    for memory in memories.by_id(connection, view, [memory_id.replace("\0", "")]):
        if recall.recallable(memory, view):
            return memory
    raise NotFound("The user has no memory with this id.")


def _fitted(view: View, hits: list[Hit], wanted: set[int], tokens: int) -> list[Quote]:
    fitted = lines.fit(hits, wanted, tokens, lambda memory, text: _line(view, memory, text))
    return [lines.quote(hit.memory, text) for hit, text in fitted]


def _line(view: View, memory: Memory, text: str) -> str:
    outdated = ["no longer true"] if memory.status == "superseded" else []
    return lines.line(memory, view.owner, text, f"id {memory.id}", *outdated)
