"""The administrator's memory settings."""

from fastapi import APIRouter, Request, Response

from loregate.access import directory
from loregate.access.settings import DEFAULT_GUIDANCE, MemorySettings
from loregate.errors import Unprocessable
from loregate.server.api.context import Using
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Admin, Fields, Posted, done
from loregate.storage import accounts

router = APIRouter(prefix="/settings")

_MOST_USERS = 10_000  # as many as a switch can name


@router.get("/")
async def show(request: Request, services: Using, admin: Admin) -> Response:
    stored, users = await services.admin.read(
        admin, lambda c: (directory.memory_settings(c), accounts.page(c, "user", _MOST_USERS, 0))
    )
    names = dict.fromkeys([*stored.user_ids, *stored.read.user_ids]) | {user.id: user.name for user in users}
    enabled = services.config.memory.enabled
    return render(request, "settings", stored=stored, names=names, default=DEFAULT_GUIDANCE, enabled=enabled)


@router.post("/")
async def save(services: Using, admin: Admin, form: Posted) -> Response:
    new = form.read(
        MemorySettings,
        "mode",
        **_switch(form, "save", "Save memories"),
        read=_switch(form, "read", "Use saved memories"),
        capture_instructions=form.text("capture_instructions"),
        agent_forget="agent_forget" in form,
        keep_transcripts="keep_transcripts" in form,
    )
    await services.admin.change(admin, lambda c: directory.set_memory_settings(c, admin, new))
    return done("/settings/", "saved")


def _switch(form: Fields, name: str, label: str) -> dict[str, object]:
    enabled, everyone, users = name in form, form.text(f"{name}_for") == "everyone", form.getlist(f"{name}_users")
    if enabled and not everyone and not users:
        raise Unprocessable(f"{label}: select at least one user, or choose Everyone.")
    return {"enabled": enabled, "everyone": everyone, "user_ids": users}
