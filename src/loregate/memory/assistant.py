"""What an assistant may do to memory by calling tools. Each operation checks permissions in the database."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct, structs

from loregate.access.visibility import Grants, Use
from loregate.errors import Conflict, Forbidden, LoregateError, NotFound
from loregate.memory import grounding, lines, recall, records, sentences
from loregate.memory.core import Core
from loregate.memory.grounding import Said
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


class Claim(Struct, frozen=True):
    """What the model wants saved."""

    content: str
    evidence: str | None = None
    title: str | None = None
    kind: str | None = None
    when_to_use: str | None = None
    scope: str | None = None
    replaces: str | None = None


class Witness(Struct, frozen=True):
    """The newest turn, which a claim must quote."""

    sources: list[Said]
    known: list[str]  # the memories that the model has in view
    conversation: str
    resumed: bool  # an earlier request brought the user's words, perhaps with saving off


class Found(Struct, frozen=True):
    quotes: list[Quote]
    more: bool = False


class Stored(Struct, frozen=True):
    """One or the other."""

    memory_id: str = ""
    refusal: str = ""


class Assistant:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.database

    async def search(self, key: Key, subject: str | None, text: str, limit: int) -> Found:
        query, config = await self._core.embed(Query.of(text)), self._core.config

        def read(connection: Connection) -> Found:
            view = Grants.load(connection, key.id).view(Use.RECALL, subject)
            found = self._core.searcher.search(connection, view, query, limit + 1, Scope(for_model=True))
            # The model asked, so a doubtful match is worth more to it than it is in a prompt.
            hits = [hit for hit in found if hit.rank and hit.rank.plausible(config.relevance_floor)]
            quotes = _fitted(view, hits[:limit], set(query.words), config.recall_tokens - _RESERVED_TOKENS)
            return Found(quotes, more=len(quotes) < len(hits))

        return await self._core.searching(read)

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

    async def store(
        self, key: Key, subject: str | None, request_id: str, claims: Sequence[Claim], witness: Witness | None
    ) -> list[Stored]:
        """With no `witness`, as over MCP, there is no transcript to check a quote against."""
        grants = await self._database.read(Grants.load, key.id)
        view = grants.view(Use.SAVE, subject)
        turn = witness.sources[0].turn if witness and witness.sources else None
        refusals: dict[int, str] = {}
        judged: dict[int, Memory] = {}
        for position, claim in enumerate(claims):
            try:
                judged[position] = await asyncio.to_thread(_judged, grants, view, claim, witness)
            except LoregateError as error:
                refusals[position] = error.message
        drafts: dict[int, Draft] = {}
        for position, memory in zip(judged, grounding.secluded(list(judged.values())), strict=True):
            try:
                memory = await self._core.vetted(memory)
                drafts[position] = Draft(memory, await self._core.index(memory), turn)
            except LoregateError as error:
                refusals[position] = error.message

        def write(connection: Connection) -> dict[int, str]:
            view = Grants.load(connection, key.id).view(Use.SAVE, subject)
            if erasures.overtook(connection, request_id, key.owner, subject or "") or (
                turn and provenance.barred(connection, turn)
            ):
                raise Forbidden("What was saved from this turn has been deleted, so nothing more is saved from it.")
            if witness and witness.resumed and not provenance.received(connection, [str(turn)]):
                raise Forbidden("Saving was off when the user said this.")
            ids = {}
            for position, draft in drafts.items():
                replaced = memories.by_id(connection, view, [claims[position].replaces or ""])
                ids[position] = records.save(connection, draft, replaces=next(iter(replaced), None)).id
            return ids

        ids = await self._database.write(write) if drafts else {}
        return [Stored(ids.get(position, ""), refusals.get(position, "")) for position in range(len(claims))]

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

        await self._database.write(write)


def _judged(grants: Grants, view: View, claim: Claim, witness: Witness | None) -> Memory:
    memory = structs.replace(
        records.new(grants, view.subject, claim.content.strip(), "tool" if witness else "mcp"),
        kind=claim.kind,
        **{name: (getattr(claim, name) or "")[:256] or None for name in ("title", "when_to_use", "scope")},
    )
    if not witness:
        return grounding.classified(memory)
    memory = structs.replace(memory, evidence=claim.evidence, conversation=witness.conversation)
    return grounding.ground(memory, witness.sources, witness.known)[0]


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
