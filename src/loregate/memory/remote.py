"""Memory that a hub holds. The hub checks permissions at each operation; what it says is text like any other."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cachetools import TTLCache
from msgspec import Struct, structs

from loregate.access.hub import Hub
from loregate.config import MemoryConfig
from loregate.errors import Forbidden, NotFound, Unavailable
from loregate.hooks import Hooks
from loregate.memory import capture, lines, records
from loregate.memory.assistant import Assistant, Fact, Found
from loregate.memory.capture import Turn
from loregate.memory.query import Query
from loregate.memory.recall import MOST_MEMORIES, Context, Recalled, Review
from loregate.memory.service import Ask, MemoryService
from loregate.storage import Connection, accounts, jobs, ledger
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.jobs import Job
from loregate.storage.ledger import Quote

MOST_IDS = 5000


class _Recalled(Struct):
    facts: list[str] | None = None
    ids: list[str] = []
    quotes: list[Quote] | None = None  # with the corrections; Otari's hubs give none
    degraded: bool = False


class _Match(Struct):
    memory: str
    id: str | None = None


class _Found(Struct):
    facts: list[_Match] | None = None
    quotes: list[Quote] | None = None
    more: bool = False


class _Stored(Struct):
    id: str | None = None


class _Checked(Struct):
    erased: list[str]
    withdrawn: list[str] = []


class _Line:
    """One caller's calls to the hub."""

    def __init__(self, hub: Hub, key: Key, subject: str | None) -> None:
        self._hub, self._key, self._subject = hub, key, subject
        caller = hub.caller(key)
        self.limit = (
            MOST_MEMORIES if not caller or caller.resolution.recall_limit is None else caller.resolution.recall_limit
        )
        self.plain = bool(caller and not caller.resolution.caller)  # the hub has only Otari's routes and fields
        if self.plain and subject:
            raise Forbidden("The hub cannot keep subjects apart.", code="not_enrolled")
        self._answered = not caller or caller.answered

    def require_answers(self) -> None:
        """A chat that has waited for the hub to vouch for it, in vain, does not wait again."""
        if not self._answered:
            raise Unavailable("The memory hub does not answer.", code="hub_unavailable")

    async def ask[T](self, route: str, shape: type[T], timeout_ms: int, fields: dict[str, Any], **ours: Any) -> T:
        body = fields if self.plain else fields | ours | {"subject": self._subject or None}
        return await self._hub.ask(route, self._key, body, shape, timeout_ms)


class RemoteAssistant(Assistant):
    def __init__(self, config: MemoryConfig, database: Database, hooks: Hooks, hub: Hub) -> None:
        super().__init__(database)
        self._config, self._hooks, self._hub = config, hooks, hub

    async def search(self, key: Key, subject: str | None, text: str, limit: int) -> Found:
        line = _Line(self._hub, key, subject)
        limit = min(limit, line.limit)
        found = await line.ask("search", _Found, self._config.remember_timeout_ms, {"query": text}, limit=max(limit, 1))
        quotes = found.quotes or [
            Quote(each.id or _named(each.memory), 0, f"- [id {each.id or 'unknown'}] {each.memory}")
            for each in found.facts or []
        ]
        fitted = _fitted(quotes[:limit], self._config.recall_tokens)
        return Found(fitted, found.more or len(fitted) < len(quotes))

    async def read(self, key: Key, subject: str | None, memory_id: str) -> Found:
        line, timeout_ms = _Line(self._hub, key, subject), self._config.remember_timeout_ms
        if line.plain:
            raise NotFound("A search gives each memory whole: there is no more to read.")
        found = await line.ask("read", _Found, timeout_ms, {"memory_id": memory_id})
        return Found(list(map(_escaped, found.quotes or [])))

    async def forget(self, key: Key, subject: str | None, memory_id: str, *, asked: bool) -> None:
        line = _Line(self._hub, key, subject)
        await line.ask("forget", object, self._config.remember_timeout_ms, {"memory_id": memory_id}, asked=asked)

    async def keep(self, key: Key, subject: str | None, request_id: str, fact: Fact) -> str:
        memory = await records.vetted(
            structs.replace(fact.memory, user_id=key.user_id, subject=subject or ""), self._hooks
        )
        ours = {name: getattr(memory, name) for name in (*Fact.FIELDS, "origin")}
        ours |= {"turn": fact.turn, "replaces": fact.replaces, "request_id": request_id}
        line, timeout_ms = _Line(self._hub, key, subject), self._config.remember_timeout_ms
        stored = await line.ask("store", _Stored, timeout_ms, {"content": memory.content}, **ours)
        return stored.id or _named(memory.content)


class RemoteMemory(MemoryService):
    def __init__(self, config: MemoryConfig, database: Database, hooks: Hooks, hub: Hub) -> None:
        super().__init__(database, hooks, RemoteAssistant(config, database, hooks, hub))
        self._config, self._hub = config, hub
        self._unsent: TTLCache[str, asyncio.Event] = TTLCache(100_000, ttl=config.recall_timeout_ms / 1000)

    async def recall(self, key: Key, subject: str | None, text: str, context: Context) -> Recalled:
        line, timeout_ms = _Line(self._hub, key, subject), self._config.recall_timeout_ms
        if line.plain and not text:
            return Recalled()
        line.require_answers()
        if sending := self._unsent.get(key.owner):  # so that "remember this" holds in the very next request
            with suppress(TimeoutError):
                await asyncio.wait_for(sending.wait(), timeout_ms / 1000 / 3)
        query, before = (capture.storable(each, capture.USER_CHARACTERS) for each in (text, context.before[-1000:]))
        # What was said under another policy stays here, but for the words that a short follow-up leans on.
        before = before if Query.of_follow_up(before, query) else ""
        found = await line.ask("recall", _Recalled, timeout_ms, {"query": query}, quoted=context.quoted, before=before)
        facts = found.facts or []
        ids = found.ids or list(map(_named, facts))
        quotes = found.quotes or [
            Quote(id_, 0, f"- [remembered] {fact}") for id_, fact in zip(ids, facts, strict=False)
        ]
        corrections = [quote for quote in quotes if quote.memory_id not in ids]
        new = [each for each in quotes if each.memory_id in ids and each.memory_id not in context.quoted]
        new = _fitted([each for each in new if not context.holds(each.text)][: line.limit], self._config.recall_tokens)
        shown = list({quote.memory_id: quote for quote in (*map(_escaped, corrections), *new)}.values())
        return Recalled(shown, [], [quote.memory_id for quote in new], found.degraded)

    async def review(self, key: Key, subject: str | None, ids: list[str]) -> Review:
        if (line := _Line(self._hub, key, subject)).plain:
            return Review(set(), {})
        line.require_answers()
        checked = await line.ask("check", _Checked, self._config.recall_timeout_ms, {"ids": ids[:MOST_IDS]})
        await self._erase(checked.erased)
        return Review({*checked.withdrawn, *checked.erased, *ids[MOST_IDS:]}, {})

    def erased(self, connection: Connection, ids: list[str]) -> set[str]:
        """Only the hub knows. The next turn asks it, and so does `follow_deletions`."""
        return set()

    async def follow_deletions(self) -> None:
        ids = [""]
        while ids := await self._database.read(ledger.quoted, ids[-1], MOST_IDS):
            checked = await self._hub.ask("erased", None, {"ids": ids}, _Checked, self._config.remember_timeout_ms)
            await self._erase(checked.erased)

    def _saving(self, key: Key, turn: Turn) -> Callable[[Connection], None]:
        _Line(self._hub, key, turn.subject)
        if turn.extract:
            self._unsent[key.owner] = asyncio.Event()

        def save(connection: Connection) -> None:
            capture.queue(connection, key, turn, 0)

        return save

    async def process(self, turns: list[Job], ask: Ask) -> None:
        if not (key := await self._database.read(accounts.get_key, turns[0].key_id)):
            raise Forbidden("The key that saved this turn no longer exists.")
        await self._hub.recognise(key)
        sending = self._unsent.get(key.owner)
        for job in turns:
            said = (("user", job.user_text), ("assistant", job.reply_text))
            messages = [{"role": role, "content": text} for role, text in said if text]
            ours = {name: getattr(job, name) for name in ("turn", "conversation", "request_id", "model")}
            line = _Line(self._hub, key, job.subject)
            await line.ask("remember", object, self._config.remember_timeout_ms, {"messages": messages}, **ours)
        if sending:
            sending.set()
        await self._database.write_in(key.owner, jobs.finish, str(turns[0].lease))

    async def _erase(self, ids: list[str]) -> None:
        if ids:
            await self._database.write(ledger.erase, ids)
            await self._database.purge()


def _named(fact: str) -> str:
    """For a fact that the hub gave no id."""
    return f"fact_{hashlib.sha256(fact.encode()).hexdigest()[:24]}"


def _escaped(quote: Quote) -> Quote:
    return Quote(quote.memory_id, quote.state, lines.escape(quote.line).replace("\0", " "))


def _fitted(quotes: list[Quote], tokens: int) -> list[Quote]:
    room, fitted = tokens * lines.CHARACTERS_IN_A_TOKEN, []
    for quote in map(_escaped, quotes):
        if lines.size(quote.line) < room:
            fitted.append(quote)
            room -= lines.size(quote.line) + 1
    return fitted
