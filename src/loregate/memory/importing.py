"""An import: batches of lines, each read, embedded and committed while its neighbours are at another of those steps."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from loregate.access.visibility import Grants
from loregate.errors import Conflict, LoregateError
from loregate.hooks import Refused
from loregate.memory import importing_lines, records
from loregate.memory.core import Core
from loregate.memory.importing_identity import Identities, is_statement, unknown
from loregate.memory.importing_lines import Line, Record
from loregate.memory.records import Draft
from loregate.memory.scrub import scrub
from loregate.stamps import new_id, now
from loregate.storage import Connection, accounts, audit, erasures, installation, memories, provenance
from loregate.storage.accounts import Account, Key
from loregate.storage.memories import Indexed

MOST_ERRORS = 1000
# One transaction's share, so that chats can commit in between.
_BATCH_LINES = 128
_BATCH_BYTES = 1024 * 1024
_BATCHES_UNDER_WAY = 3
_EMBEDDER_WAIT_S = 30


@dataclass(frozen=True)
class Failure:
    line: int
    message: str


@dataclass
class Report:
    """Each line up to `last_line` that is not blank is counted once, as imported, a duplicate or failed."""

    imported: int = 0
    duplicates: int = 0
    failed: int = 0
    errors: list[Failure] = field(default_factory=list)
    without_vector: int = 0
    last_line: int = 0
    dry_run: bool = False


@dataclass
class _Batch:
    records: list[Record]
    lines: list[Line] = field(default_factory=list)  # those that are still on their way in
    failures: list[Failure] = field(default_factory=list)

    def fail(self, number: int, error: LoregateError) -> None:
        self.failures.append(Failure(number, error.message))


class Importer:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def run(
        self,
        key: Key,
        given: AsyncIterable[Record] | Iterable[Record],
        *,
        dry_run: bool = False,
        progress: Callable[[Report], None] = lambda _: None,
    ) -> Report:
        """An error that stops the import says how far it had come. Running it again adds only the rest."""
        grants = await self._core.database.read(Grants.load, key.id)
        secret = (await self._core.database.read(installation.get)).secret
        if self._core.config.enabled and not dry_run:
            await self._core.embedder.settled(_EMBEDDER_WAIT_S)
        report = Report(dry_run=dry_run)
        given = _in_turn(given) if isinstance(given, Iterable) else given
        try:
            await _Import(self._core, grants, Identities(secret), report, progress).run(given)
        except LoregateError as error:
            error.message += (
                f" The import stopped after line {report.last_line}, with {report.imported} imported,"
                f" {report.duplicates} duplicates and {report.failed} failed. Send it again to add the rest."
            )
            raise
        return report


class _Import:
    def __init__(
        self, core: Core, grants: Grants, identities: Identities, report: Report, progress: Callable[[Report], None]
    ) -> None:
        self._core = core
        self._grants = grants
        self._identities = identities
        self._report = report
        self._progress = progress
        self._id = new_id("import")

    async def run(self, given: AsyncIterable[Record]) -> None:
        under_way: deque[asyncio.Task[None]] = deque()
        try:
            async for batch in _batches(given):
                await self._prepare(batch)
                under_way.append(asyncio.create_task(self._finish(batch, under_way[-1] if under_way else None)))
                if len(under_way) == _BATCHES_UNDER_WAY:
                    await under_way.popleft()
        finally:
            # Whatever stopped the reading, the report must hold every batch that commits.
            outcomes = await asyncio.gather(*under_way, return_exceptions=True)
        for error in filter(None, outcomes):
            raise error

    async def _prepare(self, batch: _Batch) -> None:
        await asyncio.to_thread(self._read, batch)
        if self._core.hooks.watch_saves:
            lines, batch.lines = batch.lines, []
            for line in lines:
                try:
                    batch.lines.append(await self._vetted(line))
                except Refused as error:
                    batch.fail(line.number, error)
        named = await asyncio.to_thread(lambda: [self._identities.named(_cleaned(line)) for line in batch.lines])
        batch.lines = await self._core.database.read(unknown, [line for line in named if line])

    def _read(self, batch: _Batch) -> None:
        for record in batch.records:
            try:
                batch.lines.append(importing_lines.read(self._grants, record))
            except LoregateError as error:
                batch.fail(record[0], error)

    async def _vetted(self, line: Line) -> Line:
        """The hooks see a memory's past too, as the memory that it was."""
        memory, versions, sources = await self._core.vetted(line.memory), [], []
        for version in line.versions:
            was = await self._core.vetted(structs.replace(memory, content=version.content, title=version.title))
            versions.append(structs.replace(version, content=was.content, title=was.title))
        for source in line.sources:
            said = await self._core.vetted(structs.replace(memory, evidence=source.quote))
            sources.append(structs.replace(source, quote=said.evidence))
        return Line(line.number, line.form, memory, versions, sources)

    async def _finish(self, batch: _Batch, previous: asyncio.Task[None] | None) -> None:
        report, indexed = self._report, dict[int, Indexed]()
        if not report.dry_run:
            made = await self._core.index_many([line.memory for line in batch.lines])
            indexed = {line.number: each for line, each in zip(batch.lines, made, strict=True)}
        if previous:
            await previous  # rows are numbered in the file's order, which is how a turn's neighbours are found
        if indexed:
            batch.lines = await self._core.database.write(self._write, batch, indexed)
            report.without_vector += sum(not indexed[line.number].vector for line in batch.lines)
        report.imported += len(batch.lines)
        report.failed += len(batch.failures)
        report.duplicates += len(batch.records) - len(batch.lines) - len(batch.failures)
        report.errors += sorted(batch.failures, key=lambda failure: failure.line)[: MOST_ERRORS - len(report.errors)]
        report.last_line = batch.records[-1][0]
        self._progress(report)

    def _write(self, connection: Connection, batch: _Batch, indexed: dict[int, Indexed]) -> list[Line]:
        lines = unknown(connection, self._permitted(connection, batch))
        if self._grants.key.admin:
            _add_accounts(connection, self._grants.key, lines)
        keyed = {line.number: line for line in lines if line.memory.key and is_statement(line)}
        stored = [line for line in lines if line.number not in keyed]
        _insert(connection, stored, indexed)
        for number, line in keyed.items():  # each replaces the memory that has its key
            if records.save(connection, Draft(line.memory, indexed[number])).id == line.memory.id:
                stored.append(line)
        return stored

    def _permitted(self, connection: Connection, batch: _Batch) -> list[Line]:
        grants, lines = Grants.load(connection, self._grants.key.id), []
        spaces = {(line.memory.owner, line.memory.subject) for line in batch.lines}
        erased = {space for space in spaces if erasures.overtook(connection, self._id, *space)}
        for line in batch.lines:
            try:
                importing_lines.authorize(grants, line.memory)
                if (line.memory.owner, line.memory.subject) in erased:
                    raise Conflict("The memories that this line belongs with were erased during the import.")
                lines.append(line)
            except LoregateError as error:
                batch.fail(line.number, error)
        return lines


async def _in_turn(given: Iterable[Record]) -> AsyncIterator[Record]:
    for record in given:
        yield record


async def _batches(given: AsyncIterable[Record]) -> AsyncIterator[_Batch]:
    held, size = list[Record](), 0
    async for record in given:
        held.append(record)
        size += len(record[1]) if isinstance(record[1], bytes) else 0
        if len(held) == _BATCH_LINES or size >= _BATCH_BYTES:
            yield _Batch(held)
            held, size = [], 0
    if held:
        yield _Batch(held)


def _cleaned(line: Line) -> Line:
    memory = records.cleaned(structs.replace(line.memory, speaker=_scrubbed(line.memory.speaker)))
    versions = [structs.replace(v, content=scrub(v.content), title=_scrubbed(v.title)) for v in line.versions]
    sources = [structs.replace(s, quote=_scrubbed(s.quote), speaker=_scrubbed(s.speaker)) for s in line.sources]
    return Line(line.number, line.form, memory, versions, sources)


def _scrubbed(text: str | None) -> str | None:
    return text and scrub(text)


def _insert(connection: Connection, lines: Sequence[Line], indexed: dict[int, Indexed]) -> None:
    memories.insert(connection, [(line.memory, indexed[line.number]) for line in lines])
    versions, sources = [], []
    for line in lines:
        id_ = line.memory.id
        versions += [structs.replace(version, memory_id=id_) for version in line.versions]
        sources += [structs.replace(source, memory_id=id_) for source in line.sources]
        if line.form.sources is None:
            sources.append(records.source_of(line.memory, id_, None))
    provenance.add_versions(connection, versions)
    provenance.add_sources(connection, sources)


def _add_accounts(connection: Connection, admin: Key, lines: Sequence[Line]) -> None:
    """The users and teams that an admin's lines name, without keys or members."""
    named: dict[tuple[accounts.Kind, str | None], str | None] = {}
    for line in lines:
        named["user", line.memory.user_id] = line.form.actor_name
        named["team", line.memory.team_id] = line.form.team_name
    for (kind, id_), name in named.items():
        if id_ and accounts.add(connection, kind, Account(id_, None if name == id_ else name, created_at=now())):
            audit.record(connection, admin, f"{kind}.create", id_)
