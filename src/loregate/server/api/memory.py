"""The memory API."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StrictBool

from loregate.access.settings import MemorySettings
from loregate.fields import Form, Id, Label, Moment, Subject, Text, Words, stamp
from loregate.memory.forms import EntryEdit, NewEntry
from loregate.memory.search import Scope
from loregate.server.api.context import Admin, Caller, Using
from loregate.server.api.memory_shapes import EntryOut, FailureOut, JobsOut, ResultOut, ResultsOut, StatusOut
from loregate.stamps import from_datetime, to_datetime
from loregate.storage.memories import Filter, Status

router = APIRouter(prefix="/memory/v2", tags=["memory"])

Limit = Annotated[int, Field(ge=1, le=200)]


class Listing(BaseModel):
    query: Text = ""
    limit: Limit = 20
    offset: Annotated[int, Field(ge=0, le=10_000_000)] = 0
    user_id: Id | None = None
    team_id: Id | None = None
    subject: Subject | None = None
    status: Status = "active"
    before_updated_at: Moment | None = None
    before_memory_id: Label = ""


class Search(Form):
    query: Words
    limit: Limit = 10
    subject: Subject | None = None
    as_of: Moment | None = None
    relevant_only: StrictBool = False


@router.get("/settings")
async def read_settings(services: Using, admin: Admin) -> MemorySettings:
    return await services.directory.memory_settings(admin)


@router.put("/settings")
async def replace_settings(settings: MemorySettings, services: Using, admin: Admin) -> MemorySettings:
    await services.directory.set_memory_settings(admin, settings)
    return settings


@router.get("/status")
async def status(services: Using, key: Caller) -> StatusOut:
    grants, gate = await services.entries.grants(key), services.config.memory.enabled
    user = await services.directory.user_of(key)
    return StatusOut(
        active=gate and (grants.may_save or grants.may_recall),
        save_enabled=gate and grants.may_save,
        read_enabled=gate and grants.may_recall,
        user_id=key.user_id,
        user_name=user and (user.name or user.id),
        team_ids=[member.team_id for member in grants.memberships if member.reads_memory],
        admin_view=grants.key.admin,
    )


@router.get("/entries")
async def list_entries(asked: Annotated[Listing, Query()], services: Using, key: Caller) -> list[EntryOut]:
    if asked.query.strip():
        scope = Scope((asked.status,), user_id=asked.user_id, team_id=asked.team_id)
        found = await services.entries.search(key, asked.subject, asked.query, asked.offset + asked.limit, scope)
        return [EntryOut.of(entry) for entry in found[asked.offset :]]
    before = (from_datetime(asked.before_updated_at), asked.before_memory_id) if asked.before_updated_at else None
    wanted = Filter(asked.status, asked.user_id, asked.team_id)
    found = await services.entries.page(key, asked.subject, wanted, asked.limit, asked.offset, before)
    return [EntryOut.of(entry) for entry in found]


@router.post("/entries")
async def add_entry(form: NewEntry, services: Using, key: Caller) -> EntryOut:
    return EntryOut.of(await services.entries.add(key, form))


@router.get("/entries/{memory_id}")
async def read_entry(memory_id: Label, services: Using, key: Caller) -> EntryOut:
    return EntryOut.of(await services.entries.get(key, memory_id))


@router.put("/entries/{memory_id}")
async def edit_entry(memory_id: Label, form: EntryEdit, services: Using, key: Caller) -> EntryOut:
    return EntryOut.of(await services.entries.edit(key, memory_id, form))


@router.delete("/entries/{memory_id}", status_code=204)
async def delete_entry(memory_id: Label, services: Using, key: Caller) -> None:
    await services.entries.delete(key, memory_id)


@router.post("/search")
async def search(asked: Search, services: Using, key: Caller) -> ResultsOut:
    as_of = stamp(asked.as_of)
    if asked.relevant_only:
        found = [entry for entry, _ in await services.entries.preview(key, asked.subject, asked.query, as_of)]
    else:
        found = await services.entries.search(key, asked.subject or "", asked.query, asked.limit, Scope(as_of=as_of))
    return ResultsOut(results=[ResultOut.ranked(entry) for entry in found[: asked.limit]])


@router.get("/jobs")
async def jobs(services: Using, key: Caller, subject: Subject | None = None) -> JobsOut:
    found = await services.entries.jobs(key, subject)
    failures = [
        FailureOut(
            request_id=job.request_id,
            model=job.model,
            subject=job.subject or None,
            said_at=to_datetime(job.said_at),
            attempts=job.attempts,
            error=job.error,
        )
        for job in found.failures
    ]
    return JobsOut(pending=found.pending, failed=found.failed, failures=failures)


@router.post("/jobs/retry")
async def retry_jobs(services: Using, key: Caller) -> dict[str, int]:
    """Queue the caller's failed turns again."""
    return {"retried": await services.entries.retry_jobs(key)}
