"""Keys. A secret is in the answer to the form that made it, and nowhere else."""

from typing import Any

from fastapi import APIRouter, Request, Response

from loregate.access import keys
from loregate.access.forms import AccountChange, KeyChange, NewKey
from loregate.access.limits import spent_in_period
from loregate.fields import Id
from loregate.server.api.context import Using
from loregate.server.api.shapes import Offset
from loregate.server.ui.accounts import PAGE, SUGGESTIONS
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Admin, Posted, done
from loregate.storage import Connection, accounts

router = APIRouter(prefix="/keys")


@router.get("/")
async def listing(
    request: Request, services: Using, admin: Admin, user: Id | None = None, team: Id | None = None, offset: Offset = 0
) -> Response:
    def read(connection: Connection) -> dict[str, Any]:
        found = accounts.key_page(connection, user, team, PAGE + 1, offset)
        return {
            "rows": [(key, spent_in_period(connection, "key", key)) for key in found],
            "users": accounts.page(connection, "user", SUGGESTIONS, 0),
            "teams": accounts.page(connection, "team", SUGGESTIONS, 0),
        }

    await services.meter.flush()
    return render(request, "keys", offset=offset, size=PAGE, **await services.admin.read(admin, read))


@router.post("/")
async def add(request: Request, services: Using, admin: Admin, form: Posted) -> Response:
    new = form.read(
        NewKey, "name", "user_id", "team_id", "expires_at", admin="admin" in form, gateway="gateway" in form
    )
    key, secret = await services.admin.change(admin, lambda c: keys.add(c, admin, new))
    return render(request, "secret", key=key, secret=secret)


@router.get("/{id}")
async def detail(request: Request, id: Id, services: Using, admin: Admin) -> Response:
    return render(request, "key", key=await services.admin.read(admin, lambda c: keys.get(c, id)))


@router.post("/{id}")
async def update(id: Id, services: Using, admin: Admin, form: Posted) -> Response:
    models = [name.strip() for name in form.text("models").split(",") if name.strip()] or None
    names = (*AccountChange.model_fields, "expires_at", "subjects")
    change = form.read(KeyChange, *names, models=models, admin="admin" in form, gateway="gateway" in form)
    await services.admin.change(admin, lambda c: keys.update(c, admin, id, change))
    return done(f"/keys/{id}", "saved")


@router.post("/{id}/rotate")
async def rotate(request: Request, id: Id, services: Using, admin: Admin) -> Response:
    key, secret = await services.admin.change(admin, lambda c: keys.rotate(c, admin, id))
    return render(request, "secret", key=key, secret=secret)


@router.post("/{id}/revoke")
async def revoke(id: Id, services: Using, admin: Admin) -> Response:
    await services.admin.change(admin, lambda c: keys.revoke(c, admin, id))
    return done("/keys/", "revoked")
