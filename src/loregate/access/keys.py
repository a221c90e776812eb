"""Making, changing and revoking keys. Each function is a step for `Administration`."""

from typing import Any

from loregate.access import directory, keyring
from loregate.access.forms import KeyChange, MemberChange, NewKey
from loregate.errors import Conflict, NotFound, Unprocessable
from loregate.stamps import new_id, now
from loregate.storage import Connection, accounts, audit
from loregate.storage.accounts import Key


def get(connection: Connection, key_id: str) -> Key:
    if key := accounts.get_key(connection, key_id):
        return key
    raise NotFound("There is no key with this id.")


def issue_key(connection: Connection, form: NewKey, secret: str, key_id: str | None = None) -> Key:
    if form.user_id and not accounts.get(connection, "user", form.user_id):
        raise Unprocessable(f'user_id: there is no user "{form.user_id}".', param="user_id")
    if form.team_id and not accounts.get(connection, "team", form.team_id):
        raise Unprocessable(f'team_id: there is no team "{form.team_id}".', param="team_id")
    defaults: dict[str, Any] = dict.fromkeys(("user_id", "team_id", "name")) | {
        "admin": False,
        "subjects": "optional" if form.user_id else "required",
    }
    key = Key(id=key_id or new_id("key"), hint=keyring.hint(secret), created_at=now(), **defaults | form.given())
    accounts.add_key(connection, key, keyring.digest(secret))
    return key


def add(connection: Connection, by: Key, form: NewKey) -> tuple[Key, str]:
    secret = keyring.new_secret()
    key = issue_key(connection, form, secret)
    audit.record(connection, by, "key.create", key.id, **form.model_dump(mode="json", exclude_unset=True))
    if key.user_id and key.team_id and not directory.find_member(connection, key.team_id, key.user_id):
        directory.set_member(connection, by, key.team_id, key.user_id, MemberChange())
    return key, secret


def update(connection: Connection, by: Key, key_id: str, form: KeyChange) -> Key:
    accounts.update_key(connection, get(connection, key_id).id, **form.given())
    audit.record(connection, by, "key.update", key_id, **form.model_dump(mode="json", exclude_unset=True))
    return get(connection, key_id)


def rotate(connection: Connection, by: Key, key_id: str) -> tuple[Key, str]:
    """A new secret under the same id, so that a service key keeps its memories and its spend."""
    if (key := get(connection, key_id)).revoked_at is not None:
        raise Conflict("This key has been revoked.")
    if key.vouched:
        raise Conflict("This key is the hub's: rotate it there.")
    secret = keyring.new_secret()
    accounts.update_key(connection, key_id, digest=keyring.digest(secret), hint=keyring.hint(secret))
    audit.record(connection, by, "key.rotate", key_id)
    return get(connection, key_id), secret


def revoke(connection: Connection, by: Key, key_id: str) -> None:
    if get(connection, key_id).revoked_at is None:
        accounts.update_key(connection, key_id, revoked_at=now())
        audit.record(connection, by, "key.revoke", key_id)
