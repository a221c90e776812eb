"""Memories as the API and the command line show them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from loregate.memory.entries import Entry
from loregate.memory.lineage import Lineage
from loregate.memory.lines import actor_name
from loregate.stamps import plain
from loregate.storage.accounts import Key
from loregate.storage.memories import Origin, Status


class EntryOut(BaseModel):
    memory_id: str
    content: str
    key: str | None
    title: str | None
    evidence: str | None
    when_to_use: str | None
    scope: str | None
    source: str | None
    kind: str | None
    certainty: str | None
    subject: str | None
    pinned: bool
    private: bool
    status: Status
    revision: int
    superseded_by: str | None
    origin: Origin
    speaker: str | None
    verbatim: bool
    conversation: str | None
    occurred_at: datetime | None
    expires_at: datetime | None
    created_at: datetime
    updated_at: datetime
    actor: str | None
    actor_name: str
    user_id: str | None
    team_id: str | None
    team_name: str | None
    can_edit: bool

    @classmethod
    def of(cls, entry: Entry, **more: Any) -> Self:
        memory = entry.memory
        derived = {
            "memory_id": memory.id,
            "subject": memory.subject or None,
            "actor": memory.user_id,
            "actor_name": actor_name(memory),
            "can_edit": entry.can_edit,
        }
        return cls(**plain(memory) | derived | more)


class VersionOut(BaseModel):
    revision: int
    title: str | None
    content: str
    private: bool
    updated_at: datetime


class SourceOut(BaseModel):
    origin: Origin
    speaker: str | None
    quote: str | None
    team_id: str | None
    said_at: datetime


def past(lineage: Lineage) -> dict[str, Any]:
    return {"versions": list(map(plain, lineage.versions)), "sources": list(map(plain, lineage.sources))}


class HistoryOut(BaseModel):
    entry: EntryOut
    versions: list[VersionOut]
    sources: list[SourceOut]
    replaced: list[EntryOut]


class ExportedOut(EntryOut):
    own: bool  # the exporter's, and not a teammate's
    key_id: str | None  # the service key that owns it
    ended_at: datetime | None
    versions: list[VersionOut]
    sources: list[SourceOut]

    @classmethod
    def line(cls, key: Key, entry: Entry, lineage: Lineage) -> str:
        owner = entry.memory.owner
        key_id = owner.removeprefix("key:") if not entry.memory.user_id and (key.admin or owner == key.owner) else None
        return cls.of(entry, own=owner == key.owner, key_id=key_id, **past(lineage)).model_dump_json() + "\n"


class ResultOut(EntryOut):
    score: float
    why: str

    @classmethod
    def ranked(cls, entry: Entry) -> Self:
        return cls.of(entry, score=round(entry.rank.score, 4) if entry.rank else 0, why=entry.why)


class ResultsOut(BaseModel):
    results: list[ResultOut]


class StatusOut(BaseModel):
    active: bool
    save_enabled: bool
    read_enabled: bool
    user_id: str | None
    user_name: str | None
    team_ids: list[str]
    admin_view: bool


class FailureOut(BaseModel):
    request_id: str
    model: str
    subject: str | None
    said_at: datetime
    attempts: int
    error: str | None


class JobsOut(BaseModel):
    pending: int
    failed: int
    failures: list[FailureOut]
