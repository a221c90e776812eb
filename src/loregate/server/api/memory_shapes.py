"""Memories as the API shows them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from loregate.memory.entries import Entry
from loregate.memory.lines import actor_name
from loregate.stamps import to_datetime
from loregate.storage.memories import Origin, Status


def moment(stamp: int | None) -> datetime | None:
    return None if stamp is None else to_datetime(stamp)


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
            **{
                name: moment(getattr(memory, name))
                for name in ("occurred_at", "expires_at", "created_at", "updated_at")
            },
        }
        return cls(**{name: getattr(memory, name) for name in _COPIED}, **derived, **more)


_COPIED = set(EntryOut.model_fields) - {"memory_id", "subject", "actor", "actor_name", "can_edit"}
_COPIED -= {"occurred_at", "expires_at", "created_at", "updated_at"}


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
