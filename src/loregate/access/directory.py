"""Users, teams, members and the memory settings. Each function is a step for `Administration`."""

from typing import Any

from msgspec import structs

from loregate.access import settings
from loregate.access.forms import AccountChange, MemberChange, NewAccount
from loregate.access.limits import spent_in_period
from loregate.access.settings import MemorySettings, Switch
from loregate.errors import Conflict, NotFound, Unprocessable
from loregate.stamps import now, plain
from loregate.storage import (
    Connection,
    accounts,
    audit,
    erasures,
    installation,
    jobs,
    key_values,
    memories,
    transcripts,
    usage,
)
from loregate.storage.accounts import Account, Key, Kind, Member, user_owner


def get(connection: Connection, kind: Kind, id_: str) -> Account:
    if account := accounts.get(connection, kind, id_):
        return account
    raise NotFound(f'There is no {kind} "{id_}".')


def shown(connection: Connection, kind: str, holder: Account | Key) -> dict[str, Any]:
    """A user, a team or a key as an administrator sees it."""
    fields = plain(holder)
    fields.pop("vouched", None)  # a key's secret, though sealed
    return fields | {"spent_usd": spent_in_period(connection, kind, holder)}


def holds_memories(connection: Connection, user_id: str) -> bool:
    """Also of a user who has been deleted."""
    owner = user_owner(user_id)
    return bool(memories.some_of(connection, owner, None, 1) or key_values.page(connection, owner, "", 1, 0)[1])


def add(connection: Connection, by: Key, kind: Kind, form: NewAccount) -> Account:
    account = Account(created_at=now(), **form.model_dump())
    if not accounts.add(connection, kind, account):
        raise Conflict(f'A {kind} with the id "{form.id}" exists already.')
    if kind == "user" and holds_memories(connection, form.id):
        raise Conflict(
            f'A deleted user "{form.id}" still has memories, which a new one would inherit. Erase them first.'
        )
    usage.forget_spend(connection, f"{kind}:{form.id}")  # that of a deleted one with this id
    audit.record(connection, by, f"{kind}.create", form.id, **form.given())
    return account


def update(connection: Connection, by: Key, kind: Kind, id_: str, form: AccountChange) -> Account:
    accounts.update(connection, kind, get(connection, kind, id_).id, form.given())
    audit.record(connection, by, f"{kind}.update", id_, **form.given())
    return get(connection, kind, id_)


def delete(connection: Connection, by: Key, kind: Kind, id_: str) -> None:
    """Memories stay with their owners: erasing is a step of its own."""
    accounts.delete(connection, kind, get(connection, kind, id_).id, now())
    if kind == "team":
        memories.unshare(connection, id_)
    else:
        erasures.record(connection, erasures.Erased(user_owner(id_), None, now()))  # for edges, and turns under way
        jobs.delete_all(connection, user_owner(id_), None)
        transcripts.delete_all(connection, user_owner(id_), None)
        old = memory_settings(connection)
        if id_ in (*old.user_ids, *old.read.user_ids):
            new = old.model_dump() | _without(old, id_) | {"read": _without(old.read, id_)}
            set_memory_settings(connection, by, MemorySettings(**new))
    audit.record(connection, by, f"{kind}.delete", id_)


def members(connection: Connection, team_id: str) -> list[Member]:
    return accounts.members_of(connection, get(connection, "team", team_id).id)


def find_member(connection: Connection, team_id: str, user_id: str) -> Member | None:
    return next((each for each in accounts.memberships(connection, user_id) if each.team_id == team_id), None)


def get_member(connection: Connection, team_id: str, user_id: str) -> Member:
    if member := find_member(connection, team_id, user_id):
        return member
    raise NotFound(f'"{user_id}" is no member of a team "{team_id}".')


def set_member(connection: Connection, by: Key, team_id: str, user_id: str, form: MemberChange) -> Member:
    """The form replaces what was there, so a permission that it does not name is taken away."""
    member = Member(
        get(connection, "user", user_id).id, get(connection, "team", team_id).id, form.role, form.read_memory
    )
    accounts.set_member(connection, member)
    audit.record(connection, by, "member.set", f"{team_id}/{user_id}", **structs.asdict(member))
    return member


def delete_member(connection: Connection, by: Key, team_id: str, user_id: str) -> None:
    accounts.delete_member(connection, get_member(connection, team_id, user_id))
    audit.record(connection, by, "member.delete", f"{team_id}/{user_id}")


def memory_settings(connection: Connection) -> MemorySettings:
    return settings.parse(installation.get(connection).memory_settings)


def set_memory_settings(connection: Connection, by: Key, new: MemorySettings) -> MemorySettings:
    for field, switch in (("user_ids", new), ("read.user_ids", new.read)):
        if unknown := accounts.unknown_users(connection, switch.user_ids):
            raise Unprocessable(f'{field}: there is no user "{unknown[0]}".', param=field)
    old = memory_settings(connection).model_dump()
    installation.set_memory_settings(connection, new.model_dump_json())
    audit.record(
        connection, by, "settings.update", "memory", **{k: v for k, v in new.model_dump().items() if v != old[k]}
    )
    return new


def _without(switch: Switch, user_id: str) -> dict[str, object]:
    others = [each for each in switch.user_ids if each != user_id]
    enabled = switch.enabled and (switch.everyone or bool(others))
    return {"enabled": enabled, "everyone": switch.everyone, "user_ids": others}
