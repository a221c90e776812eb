"""The admin API: usage, and logged prompts."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query

from loregate.fields import Id, Label
from loregate.gateway.usage_report import rounds_of
from loregate.server.api.context import Admin, Using
from loregate.server.api.shapes import Page
from loregate.stamps import plain
from loregate.storage import usage
from loregate.storage.usage import UsageRow

router = APIRouter(prefix="/admin/usage", tags=["admin"])


class UsagePage(Page):
    key_id: Id | None = None
    user_id: Id | None = None
    team_id: Id | None = None
    request_id: Label | None = None
    purpose: Label | None = None


@router.get("")
async def list_rounds(asked: Annotated[UsagePage, Query()], services: Using, admin: Admin) -> dict[str, list[Any]]:
    await services.meter.flush()
    return {
        "rounds": list(map(_shown, await services.admin.read(admin, lambda c: usage.page(c, **asked.model_dump()))))
    }


@router.get("/{request_id}")
async def read_request(request_id: Label, services: Using, admin: Admin) -> dict[str, list[Any]]:
    """One request's rounds in their order, each with its request and reply where those were logged."""
    await services.meter.flush()
    rows, prompts = await services.admin.read(
        admin, lambda c: (rounds_of(c, request_id), usage.prompts_of(c, request_id))
    )
    logged = {
        each.created_at: {"request": json.loads(each.request), "reply": json.loads(each.reply)} for each in prompts
    }
    return {"rounds": [_shown(row) | logged.get(row.created_at, {"request": None, "reply": None}) for row in rows]}


def _shown(row: UsageRow) -> dict[str, Any]:
    return plain(row) | {"memory_ids": row.memory_ids.split()}
