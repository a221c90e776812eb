"""The memory API."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, StrictBool
from starlette.requests import ClientDisconnect

from loregate.access import directory
from loregate.access.settings import MemorySettings
from loregate.errors import BadRequest
from loregate.fields import Form, Id, Label, Moment, Subject, Text, Words, stamp
from loregate.gateway.erasure import Whom
from loregate.memory.forms import EntryEdit, NewEntry
from loregate.memory.importing import Report
from loregate.memory.importing_lines import json_lines
from loregate.memory.search import Scope
from loregate.memory.shapes import (
    EntryOut,
    ExportedOut,
    FailureOut,
    HistoryOut,
    JobsOut,
    ResultOut,
    ResultsOut,
    StatusOut,
    past,
)
from loregate.server.api.context import Admin, Caller, Using
from loregate.server.api.shapes import Offset
from loregate.stamps import from_datetime, to_datetime
from loregate.storage.memories import Filter, Status

router = APIRouter(prefix="/memory/v2", tags=["memory"])

Limit = Annotated[int, Field(ge=1, le=200)]


class Listing(BaseModel):
    query: Text = ""
    limit: Limit = 20
    offset: Offset = 0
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
    return await services.admin.read(admin, directory.memory_settings)


@router.put("/settings")
async def replace_settings(settings: MemorySettings, services: Using, admin: Admin) -> MemorySettings:
    return await services.admin.change(admin, lambda c: directory.set_memory_settings(c, admin, settings))


@router.get("/status")
async def status(services: Using, key: Caller) -> StatusOut:
    grants, gate = await services.entries.grants(key), services.config.memory.enabled
    user = await services.entries.user_of(key)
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


@router.get("/entries/{memory_id}/history")
async def entry_history(memory_id: Label, services: Using, key: Caller) -> HistoryOut:
    entry, lineage, replaced = await services.entries.history(key, memory_id)
    return HistoryOut(entry=EntryOut.of(entry), replaced=[EntryOut.of(each) for each in replaced], **past(lineage))


@router.post("/entries/{memory_id}/restore")
async def restore_entry(memory_id: Label, services: Using, key: Caller) -> EntryOut:
    """Undo a supersession, or an assistant's forgetting."""
    return EntryOut.of(await services.entries.restore(key, memory_id))


@router.get("/export", response_class=StreamingResponse)
async def export(
    services: Using, key: Caller, user_id: Id | None = None, team_id: Id | None = None, subject: Subject | None = None
) -> StreamingResponse:
    """JSON Lines of all that the caller sees, with each memory's versions and sources."""

    async def lines() -> AsyncIterator[str]:
        async for batch in services.entries.export(key, subject, Filter(user_id=user_id, team_id=team_id)):
            yield "".join(ExportedOut.line(key, entry, lineage) for entry, lineage in batch)

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.post("/import", openapi_extra={"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}})
async def import_entries(request: Request, services: Using, key: Caller, dry_run: bool = False) -> Report:
    """JSON Lines of entries, turns or an export. A bad line is reported, and the others are imported."""
    try:
        return await services.importer.run(key, json_lines(request.stream()), dry_run=dry_run)
    except ClientDisconnect:
        raise BadRequest("The upload was cut short.") from None


@router.post("/erase")
async def erase(whom: Whom, services: Using, key: Caller) -> dict[str, int]:
    return {"erased": await services.erasure.erase(key, whom)}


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
