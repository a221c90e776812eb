"""A memory's life within one transaction: saved, said again, superseded, edited, restored, erased."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from loregate.access.visibility import Grants
from loregate.errors import Unprocessable
from loregate.hooks import Hooks, Refused, Save
from loregate.memory import sentences, terms
from loregate.memory.scrub import scrub
from loregate.stamps import DAY, new_id, now
from loregate.storage import Connection, jobs, ledger, memories, provenance
from loregate.storage.memories import Indexed, Memory, Origin
from loregate.storage.provenance import Source
from loregate.storage.view import View

FORGOTTEN_KEPT_FOR = 7 * DAY
TEXT_FIELDS = ("content", "title", "evidence", "when_to_use", "scope", "source", "key", "kind", "certainty")


class Draft(Struct, frozen=True):
    """A memory that is ready to be stored."""

    memory: Memory
    indexed: Indexed
    turn: str | None = None  # the saved turn that it came from


def new(grants: Grants, subject: str | None, content: str, origin: Origin) -> Memory:
    key, moment = grants.key, now()
    return Memory(new_id("mem"), key.owner, subject or "", key.user_id, grants.team_id, content, origin, moment, moment)


def cleaned(memory: Memory) -> Memory:
    """Without secrets, and with its fingerprint."""
    texts = {name: scrub(text).replace("\0", " ") for name in TEXT_FIELDS if (text := getattr(memory, name))}
    return structs.replace(memory, **texts, fingerprint=terms.fingerprint(texts["content"]))


async def vetted(memory: Memory, hooks: Hooks) -> Memory:
    """As it may be stored: passed by the hooks, and without secrets."""
    if hooks.watch_saves:
        texts = {name: text for name in TEXT_FIELDS if (text := getattr(memory, name))}
        await hooks.run(Save(memory.origin, memory.user_id, memory.team_id, memory.subject or None, texts))
        if not texts.get("content", "").strip():
            raise Refused("A guardrail left nothing of this memory.")
        memory = structs.replace(memory, **{name: texts.get(name) for name in TEXT_FIELDS})
    return cleaned(memory)


def searchable_text(memory: Memory) -> str:
    speaker = f"{memory.speaker}:" if memory.verbatim and memory.speaker not in (None, "user", "assistant") else None
    title = None if memory.title and memory.title in memory.content else memory.title
    return " ".join(filter(None, (speaker, title, memory.content, memory.when_to_use, memory.scope)))


def indexed(memory: Memory, vector: bytes | None, embedder: str) -> Indexed:
    traits = sentences.traits(memory.content) if memory.verbatim else []
    return Indexed(terms.pack(searchable_text(memory), *traits), vector, embedder if vector else "")


def own_space(memory: Memory) -> View:
    return View(memory.owner, memory.subject)


def check_pin(memory: Memory) -> None:
    if memory.pinned and memory.secondhand:
        raise Unprocessable("pinned: what the assistant or a tool said cannot be pinned.", param="pinned")


def save(
    connection: Connection, draft: Draft, *, repeats: Memory | None = None, replaces: Memory | None = None
) -> Memory:
    """Store a draft, or add it as a source to the memory that says the same."""
    new = draft.memory
    if new.key and not replaces:
        replaces = next(filter(_is_current, memories.by_key(connection, own_space(new), [new.key])), None)
    alike = [*filter(None, [repeats]), *memories.by_fingerprint(connection, own_space(new), [new.fingerprint])]
    if twin := next((old for old in alike if stands_for(old, new)), None):
        stored = _restate(connection, twin, new)
    else:
        (stored,) = memories.insert(connection, [(new, draft.indexed)])
    if not (twin and draft.turn and stored.id in provenance.memories_from(connection, [draft.turn])):
        provenance.add_sources(connection, [source_of(new, stored.id, draft.turn)])
    if replaces and replaces.id != stored.id and _may_replace(new, replaces):
        # Turns can be extracted out of their order, and what was said last is what holds.
        if replaces.dated <= new.dated:
            supersede(connection, replaces, stored, new.dated)
        else:
            stored = supersede(connection, stored, replaces, replaces.dated)
    return stored


def source_of(said: Memory, memory_id: str, turn: str | None) -> Source:
    return Source(memory_id, said.origin, said.dated, said.speaker, said.evidence, said.shared_with, turn)


def stands_for(old: Memory, new: Memory) -> bool:
    """Whether keeping only `old` loses nothing, given that the two say the same."""
    return (
        _is_current(old)
        and not old.verbatim
        and (new.secondhand or not old.secondhand)
        and new.shared_with in (None, old.team_id)
        and new.scope in (None, old.scope)
        and new.key in (None, old.key)
    )


def supersede(connection: Connection, old: Memory, by: Memory, moment: int) -> Memory:
    provenance.release(connection, old.id)
    return revise(connection, old, status="superseded", superseded_by=by.id, ended_at=moment)


def revise(connection: Connection, old: Memory, index: Indexed | None = None, /, **fields: Any) -> Memory:
    new = structs.replace(old, **fields, revision=old.revision + 1, updated_at=now())
    if (old.content, old.title) != (new.content, new.title):
        provenance.add_versions(connection, [provenance.version_of(old)])
    memories.update(connection, old, new, index)
    return new


def forget(connection: Connection, memory: Memory) -> Memory:
    """Hidden at once, and erased by a sweep: until then a person can undo what a misled model did."""
    return revise(connection, memory, status="forgotten", ended_at=now(), expires_at=now() + FORGOTTEN_KEPT_FOR)


def restore(connection: Connection, memory: Memory) -> Memory:
    expires_at = None if memory.status == "forgotten" else memory.expires_at
    return revise(connection, memory, status="active", superseded_by=None, ended_at=None, expires_at=expires_at)


def erase(connection: Connection, doomed: Sequence[Memory]) -> None:
    """Their text leaves every table, and the turns that they came from can never be saved again.

    So do those turns' own words, where they are pending, waiting for extraction, quoted or kept as a transcript.
    """
    everywhere = View("", None, everything=True)
    ids = [memory.id for memory in doomed]
    turns = {source.turn for source in provenance.sources_of(connection, ids) if source.turn}
    turns |= {memory.id for memory in doomed if memory.status == "pending"}
    kin = memories.by_id(connection, everywhere, [*turns, *provenance.memories_from(connection, list(turns))])
    gone = {memory.id: memory for memory in (*doomed, *(memory for memory in kin if memory.verbatim))}
    provenance.bar(connection, list(turns))
    jobs.delete(connection, list(turns))
    ledger.erase(connection, list(turns.union(gone)))
    memories.delete(connection, list(gone.values()))
    for older in memories.superseded_by(connection, everywhere, list(gone)):
        memories.update(connection, older, structs.replace(older, superseded_by=None))


def _is_current(memory: Memory) -> bool:
    return memory.status == "active" and (memory.expires_at is None or memory.expires_at > now())


def _may_replace(new: Memory, old: Memory) -> bool:
    same_space = (old.owner, old.subject) == (new.owner, new.subject)
    return same_space and old.status == "active" and not old.verbatim and (old.secondhand or not new.secondhand)


def _restate(connection: Connection, old: Memory, new: Memory) -> Memory:
    """The memory keeps its words and its evidence, and gains what the new statement asks for beyond it."""
    if new.secondhand:
        return old
    lasts = None if old.expires_at is None or new.expires_at is None else max(old.expires_at, new.expires_at)
    wanted = {"pinned": old.pinned or new.pinned, "private": old.private or new.private, "expires_at": lasts}
    unchanged = all(getattr(old, name) == value for name, value in wanted.items())
    return old if unchanged else revise(connection, old, **wanted)
