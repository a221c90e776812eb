"""Memories as people list, search, write and delete them."""

from collections.abc import AsyncIterator
from typing import Self

from msgspec import Struct, structs

from loregate.access.visibility import Grants, Use, can_edit
from loregate.errors import Conflict, Forbidden, NotFound, Unprocessable
from loregate.memory import lineage, recall, records
from loregate.memory.core import Core
from loregate.memory.forms import EntryEdit, NewEntry
from loregate.memory.lineage import Lineage
from loregate.memory.query import Query
from loregate.memory.ranking import Ranked
from loregate.memory.records import Draft
from loregate.memory.search import Scope
from loregate.storage import Connection, accounts, audit, jobs, memories
from loregate.storage.accounts import Account, Key
from loregate.storage.jobs import Job
from loregate.storage.memories import Filter, Memory, Origin
from loregate.storage.view import View

_EXPORT_BATCH = 200


class Entry(Struct, frozen=True):
    """A memory as one viewer has it."""

    memory: Memory
    can_edit: bool
    rank: Ranked | None = None

    @classmethod
    def seen(cls, view: View, memory: Memory, rank: Ranked | None = None) -> Self:
        return cls(memory, can_edit(view, memory), rank)

    @property
    def why(self) -> str:
        """What made it a result."""
        return self.rank.why if self.rank else "pinned"


class Jobs(Struct, frozen=True):
    pending: int
    failed: int
    failures: list[Job]


class Entries:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.database

    async def grants(self, key: Key) -> Grants:
        return await self._database.read(Grants.load, key.id)

    async def user_of(self, key: Key) -> Account | None:
        return await self._database.read(accounts.get, "user", key.user_id) if key.user_id else None

    async def page(
        self, key: Key, subject: str | None, wanted: Filter, limit: int, offset: int, before: tuple[int, str] | None
    ) -> list[Entry]:
        def read(connection: Connection) -> list[Entry]:
            view = browsing(connection, key, subject)
            found = memories.page(connection, view, wanted, limit, offset, before)
            return [Entry.seen(view, memory) for memory in found]

        return await self._database.read(read)

    async def search(self, key: Key, subject: str | None, text: str, limit: int, scope: Scope) -> list[Entry]:
        """A `subject` of "" keeps to the memories that have none."""

        def read(connection: Connection, queries: list[Query]) -> list[Entry]:
            view = browsing(connection, key, subject)
            hits = self._core.searcher.search(connection, view, queries[0], limit, scope)
            return [Entry.seen(view, hit.memory, hit.rank) for hit in hits]

        return await self._core.search([Query.of(text)], read)

    async def preview(self, key: Key, subject: str | None, text: str, as_of: int | None) -> list[tuple[Entry, str]]:
        """What a chat that opened with `text` would be given, each with its line."""

        def read(connection: Connection, queries: list[Query]) -> list[tuple[Entry, str]]:
            grants = Grants.load(connection, key.id)
            view, editing = grants.view(Use.PREVIEW, subject), grants.view(Use.BROWSE, subject)
            context = recall.Context(holds=text.__contains__, as_of=as_of)
            found = recall.recall(
                connection, self._core.searcher, view, queries, context, self._core.config.recall_tokens
            )
            pairs = zip(found.hits, found.quotes, strict=True)
            return [(Entry.seen(editing, hit.memory, hit.rank), quote.line) for hit, quote in pairs]

        return await self._core.search([Query.of(text)], read)

    async def get(self, key: Key, memory_id: str) -> Entry:
        return await self._database.read(lambda connection: find(connection, browsing(connection, key), memory_id))

    async def several(self, key: Key, memory_ids: list[str]) -> list[Entry]:
        """Those that exist and that the caller sees, in the order given."""

        def read(connection: Connection) -> list[Entry]:
            view = browsing(connection, key)
            found = {memory.id: memory for memory in memories.by_id(connection, view, memory_ids)}
            return [Entry.seen(view, found[id_]) for id_ in memory_ids if id_ in found]

        return await self._database.read(read)

    async def add(self, key: Key, form: NewEntry) -> Entry:
        memory = await self._core.vetted(new_memory(await self.grants(key), form, "api"))
        draft = Draft(memory, await self._core.index(memory))

        def write(connection: Connection) -> Entry:
            view = browsing(connection, key)
            return find(connection, view, records.save(connection, draft).id)

        return await self._database.write_in(key.owner, write)

    async def edit(self, key: Key, memory_id: str, form: EntryEdit) -> Entry:
        old = (await self._database.read(_editable, key, memory_id)).memory
        if form.subject not in (None, old.subject):
            raise Unprocessable("subject: a memory cannot move to another subject.", param="subject")
        if old.status == "pending":
            raise Conflict("A pending memory cannot be edited: wait for its facts, or delete it.")
        new = await self._core.vetted(structs.replace(old, **form.given()))
        if new.owner != key.owner and new.pinned and (not old.pinned or new.content != old.content) and not key.admin:
            raise Forbidden("Only its owner may pin a memory, or reword a pinned one.")
        records.check_pin(new)
        reworded = records.searchable_text(new) != records.searchable_text(old)
        indexed = await self._core.index(new) if reworded else None
        changes = {name: getattr(new, name) for name in (*form.given(), *records.TEXT_FIELDS, "fingerprint")}

        def write(connection: Connection) -> Entry:
            current = _editable(connection, key, memory_id).memory
            if current.revision != old.revision or form.expected_revision not in (None, current.revision):
                raise Conflict(f"The memory has changed: it is at revision {current.revision}. Read it again.")
            return Entry(records.revise(connection, current, indexed, **changes), can_edit=True)

        return await self._database.write(write)

    async def delete(self, key: Key, memory_id: str) -> None:
        def write(connection: Connection) -> None:
            records.erase(connection, [_editable(connection, key, memory_id).memory])
            audit.record(connection, key, "memory.delete", memory_id)

        await self._database.write(write)
        await self._database.purge()

    async def restore(self, key: Key, memory_id: str) -> Entry:
        def write(connection: Connection) -> Entry:
            memory = _editable(connection, key, memory_id).memory
            if memory.status not in ("superseded", "forgotten"):
                raise Conflict(f"This memory is {memory.status}: only a superseded or forgotten one can be restored.")
            return Entry(records.restore(connection, memory), can_edit=True)

        return await self._database.write(write)

    async def history(self, key: Key, memory_id: str) -> tuple[Entry, Lineage, list[Entry]]:
        """The memory, its past, and the memories that it replaced, the latest first."""

        def read(connection: Connection) -> tuple[Entry, Lineage, list[Entry]]:
            view = browsing(connection, key)
            entry, replaced = find(connection, view, memory_id), dict[str, Entry]()
            later = [memory_id]
            while older := [
                each for each in memories.superseded_by(connection, view, later) if each.id not in replaced
            ]:
                replaced |= {each.id: Entry.seen(view, each) for each in older}
                later = [each.id for each in older]
            return entry, lineage.of(connection, view, [entry.memory])[memory_id], list(replaced.values())

        return await self._database.read(read)

    async def export(self, key: Key, subject: str | None, wanted: Filter) -> AsyncIterator[list[tuple[Entry, Lineage]]]:
        """In batches, oldest first. Each batch is a memory operation of its own."""

        def read(connection: Connection, seq: int) -> list[tuple[Entry, Lineage]]:
            view = browsing(connection, key, subject)
            found = memories.after(connection, view, wanted, seq, _EXPORT_BATCH)
            pasts = lineage.of(connection, view, found)
            return [(Entry.seen(view, memory), pasts[memory.id]) for memory in found]

        seq = 0
        while batch := await self._database.read(read, seq):
            yield batch
            seq = batch[-1][0].memory.seq

    async def jobs(self, key: Key, subject: str | None) -> Jobs:
        def read(connection: Connection) -> Jobs:
            view = browsing(connection, key, subject)
            return Jobs(*jobs.counts(connection, view), jobs.failures(connection, view, 50))

        return await self._database.read(read)

    async def retry_jobs(self, key: Key) -> int:
        return await self._database.write(lambda connection: jobs.retry(connection, browsing(connection, key)))


def browsing(connection: Connection, key: Key, subject: str | None = None) -> View:
    return Grants.load(connection, key.id).view(Use.BROWSE, subject)


def find(connection: Connection, view: View, memory_id: str) -> Entry:
    for memory in memories.by_id(connection, view, [memory_id]):
        return Entry.seen(view, memory)
    raise NotFound("There is no such memory.")


def new_memory(grants: Grants, form: NewEntry, origin: Origin) -> Memory:
    return structs.replace(records.new(grants, form.subject, form.content, origin), **form.given())


def _editable(connection: Connection, key: Key, memory_id: str) -> Entry:
    entry = find(connection, browsing(connection, key), memory_id)
    if not entry.can_edit:
        raise Forbidden("Only its owner, an admin of its team or a gateway admin may change this memory.")
    return entry
