"""Users, teams and their members."""

from fastapi import APIRouter, Request, Response

from loregate.access import directory
from loregate.access.forms import AccountChange, MemberChange, NewAccount
from loregate.access.limits import spent_in_period
from loregate.fields import Form, Id
from loregate.server.api.context import Using
from loregate.server.api.shapes import Offset
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Admin, Posted, done
from loregate.storage import Connection, accounts
from loregate.storage.accounts import Account, Kind

router = APIRouter()

PAGE = 50
SUGGESTIONS = 1000  # a field takes any other id as it is typed


class _Named(Form):
    user_id: Id


def _routes(kind: Kind) -> None:
    every, one = f"/{kind}s/", f"/{kind}s/{{id}}"

    def described(connection: Connection, account: Account) -> dict[str, object]:
        members = (accounts.memberships if kind == "user" else accounts.members_of)(connection, account.id)
        spent = spent_in_period(connection, kind, account)
        return {"account": account, "members": members, "spent": spent}

    @router.get(every)
    async def listing(request: Request, services: Using, admin: Admin, offset: Offset = 0) -> Response:
        await services.meter.flush()
        rows = await services.admin.read(
            admin, lambda c: [described(c, each) for each in accounts.page(c, kind, PAGE + 1, offset)]
        )
        return render(request, "accounts", kind=kind, rows=rows, offset=offset, size=PAGE)

    @router.post(every)
    async def add(services: Using, admin: Admin, form: Posted) -> Response:
        new = form.read(NewAccount, "id", "name")
        await services.admin.change(admin, lambda c: directory.add(c, admin, kind, new))
        return done(every + new.id, "added")

    @router.get(one)
    async def detail(request: Request, id: Id, services: Using, admin: Admin) -> Response:
        found, users = await services.admin.read(
            admin, lambda c: (described(c, directory.get(c, kind, id)), accounts.page(c, "user", SUGGESTIONS, 0))
        )
        return render(request, "account", kind=kind, users=users, **found)

    @router.post(one)
    async def update(id: Id, services: Using, admin: Admin, form: Posted) -> Response:
        change = form.read(AccountChange, *AccountChange.model_fields)
        await services.admin.change(admin, lambda c: directory.update(c, admin, kind, id, change))
        return done(every + id, "saved")

    @router.post(f"{one}/delete")
    async def delete(id: Id, services: Using, admin: Admin) -> Response:
        await services.admin.change(admin, lambda c: directory.delete(c, admin, kind, id))
        return done(every, "deleted")


_routes("user")
_routes("team")


@router.post("/teams/{team}/members")
async def set_member(team: Id, services: Using, admin: Admin, form: Posted) -> Response:
    user, change = (
        form.read(_Named, "user_id").user_id,
        form.read(MemberChange, "role", read_memory="read_memory" in form),
    )
    await services.admin.change(admin, lambda c: directory.set_member(c, admin, team, user, change))
    return done(f"/teams/{team}", "saved")


@router.post("/teams/{team}/members/{user}/delete")
async def delete_member(team: Id, user: Id, services: Using, admin: Admin) -> Response:
    await services.admin.change(admin, lambda c: directory.delete_member(c, admin, team, user))
    return done(f"/teams/{team}", "removed")
