"""The key-value API."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from loregate.fields import Text
from loregate.memory.notes import Name, NewNote, NoteChange
from loregate.server.api.context import Caller, Using
from loregate.stamps import plain

router = APIRouter(prefix="/v1/memory", tags=["key-value memory"])


class NoteOut(BaseModel):
    memory_id: str
    key: str
    value: str
    metadata: Any
    user_id: str | None
    team_id: str | None
    created_at: datetime
    updated_at: datetime


class NotesOut(BaseModel):
    memories: list[NoteOut]
    total: int


@router.post("")
async def add_note(form: NewNote, services: Using, caller: Caller) -> NoteOut:
    return NoteOut(**plain(await services.notes.add(caller, form)))


@router.get("")
async def list_notes(
    services: Using,
    caller: Caller,
    key_prefix: Text = "",
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
    page_size: Annotated[int, Query(ge=1, le=500)] = 50,
) -> NotesOut:
    items, total = await services.notes.page(caller, key_prefix, page_size, (page - 1) * page_size)
    return NotesOut(memories=[NoteOut(**plain(item)) for item in items], total=total)


@router.get("/{key:path}")
async def read_note(key: Name, services: Using, caller: Caller) -> NoteOut:
    return NoteOut(**plain(await services.notes.get(caller, key)))


@router.put("/{key:path}")
async def put_note(key: Name, form: NoteChange, services: Using, caller: Caller) -> NoteOut:
    return NoteOut(**plain(await services.notes.put(caller, key, form)))


@router.delete("/{key:path}")
async def delete_note(key: Name, services: Using, caller: Caller) -> dict[str, str | bool]:
    await services.notes.delete(caller, key)
    return {"key": key, "deleted": True}
