"""What an assistant may do to memory by calling tools."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct, structs

from loregate.errors import Forbidden, LoregateError
from loregate.memory import grounding
from loregate.memory.grounding import Said
from loregate.storage import provenance
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.ledger import Quote
from loregate.storage.memories import Memory, Origin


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


class Fact(Struct, frozen=True):
    """A claim that has been checked against its turn. The memory has no owner yet."""

    FIELDS: ClassVar = "title evidence when_to_use scope kind certainty speaker conversation pinned private".split()

    memory: Memory
    turn: str | None = None
    replaces: str | None = None


def unowned(content: str, origin: Origin, **fields: object) -> Memory:
    return structs.replace(Memory("", "", "", None, None, content, origin, 0, 0), **fields)


class Assistant(ABC):
    def __init__(self, database: Database) -> None:
        self._database = database

    @abstractmethod
    async def search(self, key: Key, subject: str | None, text: str, limit: int) -> Found: ...

    @abstractmethod
    async def read(self, key: Key, subject: str | None, memory_id: str) -> Found: ...

    @abstractmethod
    async def forget(self, key: Key, subject: str | None, memory_id: str, *, asked: bool) -> None:
        """`asked`: the request named the memory tools itself."""

    @abstractmethod
    async def keep(self, key: Key, subject: str | None, request_id: str, fact: Fact) -> str:
        """Gives the memory's id."""

    async def store(
        self, key: Key, subject: str | None, request_id: str, claims: Sequence[Claim], witness: Witness | None
    ) -> list[Stored]:
        """With no `witness`, as over MCP, there is no transcript to check a quote against."""
        turn = witness.sources[0].turn if witness else None
        if witness and witness.resumed and not await self._database.read(provenance.received, [str(turn)]):
            raise Forbidden("Saving was off when the user said this, or what it gave has been deleted.")
        outcomes: dict[int, Stored] = {}
        judged: dict[int, Memory] = {}
        for position, claim in enumerate(claims):
            try:
                judged[position] = await asyncio.to_thread(_judged, claim, witness)
            except LoregateError as error:
                outcomes[position] = Stored(refusal=error.message)
        for position, memory in zip(judged, grounding.secluded(list(judged.values())), strict=True):
            try:
                fact = Fact(memory, turn, claims[position].replaces)
                outcomes[position] = Stored(await self.keep(key, subject, request_id, fact))
            except LoregateError as error:
                outcomes[position] = Stored(refusal=error.message.rstrip("."))
        return [outcomes[position] for position in range(len(claims))]


def _judged(claim: Claim, witness: Witness | None) -> Memory:
    labels = {name: (getattr(claim, name) or "")[:256] or None for name in ("title", "when_to_use", "scope")}
    memory = unowned(claim.content.strip(), "tool" if witness else "mcp", kind=claim.kind, **labels)
    if not witness:
        return grounding.classified(memory)
    memory = structs.replace(memory, evidence=claim.evidence, conversation=witness.conversation)
    return grounding.ground(memory, witness.sources, witness.known)[0]
