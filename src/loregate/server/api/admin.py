"""The admin API."""

from typing import Any

from fastapi import APIRouter

from loregate.access.directory import NewAccount, NewKey
from loregate.server.api.context import Admin, Using

router = APIRouter(prefix="/admin", tags=["admin"])


@router.post("/users")
async def add_user(form: NewAccount, services: Using, admin: Admin) -> dict[str, Any]:
    user = await services.directory.add_user(admin, form)
    return {"id": user.id, "name": user.name}


@router.post("/keys")
async def add_key(form: NewKey, services: Using, admin: Admin) -> dict[str, Any]:
    key, secret = await services.directory.add_key(admin, form)
    return {"id": key.id, "key": secret}
