"""The list of memories, and one memory's page."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from loregate.errors import Unprocessable
from loregate.fields import Form, Id, Label, Subject, Text
from loregate.gateway.erasure import Whom
from loregate.memory.forms import EntryEdit, NewEntry
from loregate.memory.search import Scope
from loregate.server.api import memory as api
from loregate.server.api.context import Using
from loregate.server.ui.entrance import address
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Asked, Posted, Viewer, done
from loregate.storage.memories import Filter, Status

router = APIRouter(prefix="/memory")

PAGE = 25
MOST_RESULTS = 200


class Wanted(Form):
    q: Text | None
    user: Id | None
    team: Id | None
    subject: Subject | None
    status: Status | None
    before: Annotated[str, Field(pattern=r"^-?\d{1,18}\.[^\x00]+$")] | None  # a time and an id
    offset: Annotated[int, Field(ge=0, lt=MOST_RESULTS)] | None


@router.get("/")
async def listing(request: Request, services: Using, key: Viewer, asked: Asked) -> Response:
    wanted = asked.read(Wanted, *Wanted.model_fields)
    status, offset = wanted.status or "active", wanted.offset or 0
    following: dict[str, object]
    if wanted.q and status == "forgotten":
        raise Unprocessable("Forgotten memories are not indexed, so they can be listed but not searched.")
    if wanted.q:
        scope = Scope((status,), user_id=wanted.user, team_id=wanted.team)
        most = min(offset + PAGE + 1, MOST_RESULTS)
        found = (await services.entries.search(key, wanted.subject, wanted.q, most, scope))[offset:]
        following = {"offset": offset + PAGE}
    else:
        moment, _, memory_id = (wanted.before or "").partition(".")
        before, chosen = (int(moment), memory_id) if moment else None, Filter(status, wanted.user, wanted.team)
        found = await services.entries.page(key, wanted.subject, chosen, PAGE + 1, 0, before)
        following = {"before": f"{last.updated_at}.{last.id}"} if found and (last := found[:PAGE][-1].memory) else {}
    return render(
        request,
        "memories",
        entries=found[:PAGE],
        following=following if len(found) > PAGE else None,
        wanted=wanted,
        status=status,
        narrowed=any(wanted.model_dump().values()),
        states=await api.status(services, key),
        jobs=await services.entries.jobs(key, None),
        address=address(request),
    )


@router.post("/")
async def add(services: Using, key: Viewer, form: Posted) -> Response:
    new = form.read(NewEntry, "subject", content=form.text("content"), private="private" in form)
    await services.entries.add(key, new)
    return done("/memory/", "added")


@router.get("/export")
async def export(services: Using, key: Viewer, asked: Asked) -> Response:
    wanted = asked.read(Wanted, *Wanted.model_fields)
    response = await api.export(services, key, wanted.user, wanted.team, wanted.subject)
    response.headers["content-disposition"] = 'attachment; filename="memories.jsonl"'
    return response


@router.post("/retry")
async def retry(services: Using, key: Viewer) -> Response:
    await services.entries.retry_jobs(key)
    return done("/memory/", "retried")


@router.post("/erase")
async def erase(services: Using, key: Viewer, form: Posted) -> Response:
    if form.text("confirmation").lower() != "erase":
        raise Unprocessable("Type the word erase to confirm.")
    await services.erasure.erase(key, Whom(user_id=key.user_id) if key.user_id else Whom(key_id=key.id))
    return done("/memory/", "erased")


@router.get("/{memory_id}")
async def detail(request: Request, memory_id: Label, services: Using, key: Viewer) -> Response:
    entry, lineage, replaced = await services.entries.history(key, memory_id)
    later = await services.entries.several(key, list(filter(None, [entry.memory.superseded_by])))
    return render(request, "memory", entry=entry, lineage=lineage, replaced=replaced, later=later)


@router.post("/{memory_id}")
async def edit(memory_id: Label, services: Using, key: Viewer, form: Posted) -> Response:
    names = ("title", "when_to_use", "expected_revision")
    change = form.read(EntryEdit, *names, content=form.text("content"), private="private" in form)
    await services.entries.edit(key, memory_id, change)
    return done(f"/memory/{memory_id}", "saved")


@router.post("/{memory_id}/pin")
async def pin(memory_id: Label, services: Using, key: Viewer, form: Posted) -> Response:
    entry = await services.entries.edit(key, memory_id, form.read(EntryEdit, "pinned"))
    return done(f"/memory/{memory_id}", "pinned" if entry.memory.pinned else "unpinned")


@router.post("/{memory_id}/restore")
async def restore(memory_id: Label, services: Using, key: Viewer) -> Response:
    await services.entries.restore(key, memory_id)
    return done(f"/memory/{memory_id}", "restored")


@router.post("/{memory_id}/delete")
async def delete(memory_id: Label, services: Using, key: Viewer) -> Response:
    await services.entries.delete(key, memory_id)
    return done("/memory/", "deleted")
