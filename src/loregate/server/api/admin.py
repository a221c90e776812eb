"""The admin API: users, teams, members, keys and the audit log."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec import structs
from pydantic import BaseModel

from loregate.access import directory, keys
from loregate.access.directory import shown
from loregate.access.forms import AccountChange, KeyChange, MemberChange, NewAccount, NewKey
from loregate.fields import Id
from loregate.server.api.context import Admin, Using
from loregate.server.api.shapes import Page
from loregate.stamps import plain
from loregate.storage import Connection, accounts, audit
from loregate.storage.accounts import Key, Kind, Period, Subjects

router = APIRouter(prefix="/admin", tags=["admin"])


class AccountOut(BaseModel):
    id: str
    name: str | None
    created_at: datetime
    rpm: int | None
    tpm: int | None
    max_concurrent: int | None
    budget_usd: float | None
    budget_period: Period | None
    spent_usd: float


class KeyOut(AccountOut):
    hint: str
    user_id: str | None
    team_id: str | None
    admin: bool
    gateway: bool
    subjects: Subjects
    models: list[str] | None
    expires_at: datetime | None
    revoked_at: datetime | None


class NewKeyOut(KeyOut):
    key: str


class MemberOut(MemberChange):
    team_id: str
    user_id: str


class KeyPage(Page):
    user_id: Id | None = None
    team_id: Id | None = None


def _account_routes(kind: Kind) -> None:
    every, one = f"/{kind}s", f"/{kind}s/{{id}}"

    @router.post(every, name=f"add_{kind}", response_model=AccountOut)
    async def add(form: NewAccount, services: Using, admin: Admin) -> Any:
        return await services.admin.change(admin, lambda c: shown(c, kind, directory.add(c, admin, kind, form)))

    @router.get(every, name=f"list_{kind}s", response_model=dict[str, list[AccountOut]])
    async def page(asked: Annotated[Page, Query()], services: Using, admin: Admin) -> Any:
        await services.meter.flush()
        return await services.admin.read(
            admin,
            lambda c: {f"{kind}s": [shown(c, kind, a) for a in accounts.page(c, kind, asked.limit, asked.offset)]},
        )

    @router.get(one, name=f"read_{kind}", response_model=AccountOut)
    async def read(id: Id, services: Using, admin: Admin) -> Any:
        await services.meter.flush()
        return await services.admin.read(admin, lambda c: shown(c, kind, directory.get(c, kind, id)))

    @router.put(one, name=f"update_{kind}", response_model=AccountOut)
    @router.patch(one, name=f"update_{kind}", response_model=AccountOut)
    async def update(id: Id, form: AccountChange, services: Using, admin: Admin) -> Any:
        return await services.admin.change(admin, lambda c: shown(c, kind, directory.update(c, admin, kind, id, form)))

    @router.delete(one, name=f"delete_{kind}", status_code=204)
    async def delete(id: Id, services: Using, admin: Admin) -> None:
        await services.admin.change(admin, lambda c: directory.delete(c, admin, kind, id))


_account_routes("user")
_account_routes("team")


@router.get("/teams/{team}/members", response_model=dict[str, list[MemberOut]])
async def list_members(team: Id, services: Using, admin: Admin) -> Any:
    return {
        "members": list(map(structs.asdict, await services.admin.read(admin, lambda c: directory.members(c, team))))
    }


@router.get("/teams/{team}/members/{user}", response_model=MemberOut)
async def read_member(team: Id, user: Id, services: Using, admin: Admin) -> Any:
    return structs.asdict(await services.admin.read(admin, lambda c: directory.get_member(c, team, user)))


@router.put("/teams/{team}/members/{user}", response_model=MemberOut)
async def set_member(team: Id, user: Id, services: Using, admin: Admin, form: MemberChange | None = None) -> Any:
    given = form or MemberChange()
    return structs.asdict(
        await services.admin.change(admin, lambda c: directory.set_member(c, admin, team, user, given))
    )


@router.delete("/teams/{team}/members/{user}", status_code=204)
async def delete_member(team: Id, user: Id, services: Using, admin: Admin) -> None:
    await services.admin.change(admin, lambda c: directory.delete_member(c, admin, team, user))


def _with_secret(connection: Connection, made: tuple[Key, str]) -> Any:
    return shown(connection, "key", made[0]) | {"key": made[1]}


@router.post("/keys", response_model=NewKeyOut)
async def add_key(form: NewKey, services: Using, admin: Admin) -> Any:
    """The answer is the only place that the key is ever shown."""
    return await services.admin.change(admin, lambda c: _with_secret(c, keys.add(c, admin, form)))


@router.get("/keys", response_model=dict[str, list[KeyOut]])
async def list_keys(asked: Annotated[KeyPage, Query()], services: Using, admin: Admin) -> Any:
    await services.meter.flush()
    wanted = (asked.user_id, asked.team_id, asked.limit, asked.offset)
    return await services.admin.read(
        admin, lambda c: {"keys": [shown(c, "key", k) for k in accounts.key_page(c, *wanted)]}
    )


@router.get("/keys/{id}", response_model=KeyOut)
async def read_key(id: Id, services: Using, admin: Admin) -> Any:
    await services.meter.flush()
    return await services.admin.read(admin, lambda c: shown(c, "key", keys.get(c, id)))


@router.put("/keys/{id}", response_model=KeyOut)
@router.patch("/keys/{id}", response_model=KeyOut)
async def update_key(id: Id, form: KeyChange, services: Using, admin: Admin) -> Any:
    return await services.admin.change(admin, lambda c: shown(c, "key", keys.update(c, admin, id, form)))


@router.post("/keys/{id}/rotate", response_model=NewKeyOut)
async def rotate_key(id: Id, services: Using, admin: Admin) -> Any:
    return await services.admin.change(admin, lambda c: _with_secret(c, keys.rotate(c, admin, id)))


@router.delete("/keys/{id}", status_code=204)
async def revoke_key(id: Id, services: Using, admin: Admin) -> None:
    await services.admin.change(admin, lambda c: keys.revoke(c, admin, id))


@router.get("/audit")
async def audit_log(asked: Annotated[Page, Query()], services: Using, admin: Admin) -> dict[str, list[dict[str, Any]]]:
    return {
        "events": list(map(plain, await services.admin.read(admin, lambda c: audit.page(c, asked.limit, asked.offset))))
    }
