"""Administration of users, keys and the memory settings."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import StrictBool

from loregate.access import keyring, settings
from loregate.access.keyring import Keyring
from loregate.access.settings import MemorySettings
from loregate.errors import Conflict, Forbidden, Unprocessable
from loregate.fields import Form, Id, Label, Moment, stamp
from loregate.stamps import new_id, now
from loregate.storage import Connection, accounts, installation
from loregate.storage.accounts import Account, Key, Subjects
from loregate.storage.database import Database

T = TypeVar("T")


class NewAccount(Form):
    id: Id
    name: Label | None = None


class NewKey(Form):
    user_id: Id | None = None
    name: Label | None = None
    expires_at: Moment | None = None
    subjects: Subjects | None = None
    admin: StrictBool = False


class Directory:
    def __init__(self, database: Database, keys: Keyring) -> None:
        self._database = database
        self._keyring = keys

    async def add_user(self, admin: Key, form: NewAccount) -> Account:
        def add(connection: Connection) -> Account:
            user = Account(form.id, form.name, now())
            if not accounts.add_user(connection, user):
                raise Conflict(f'A user with the id "{form.id}" exists already.')
            return user

        return await self._change(admin, add)

    async def add_key(self, admin: Key, form: NewKey) -> tuple[Key, str]:
        secret = keyring.new_secret()
        return await self._change(admin, lambda connection: issue_key(connection, form, secret)), secret

    async def user_of(self, key: Key) -> Account | None:
        return await self._database.read(accounts.get_user, key.user_id) if key.user_id else None

    async def memory_settings(self, admin: Key) -> MemorySettings:
        require_admin(admin)
        return settings.parse((await self._database.read(installation.get)).memory_settings)

    async def set_memory_settings(self, admin: Key, new: MemorySettings) -> None:
        def store(connection: Connection) -> None:
            for field, switch in (("user_ids", new), ("read.user_ids", new.read)):
                if unknown := accounts.unknown_users(connection, switch.user_ids):
                    raise Unprocessable(f'{field}: there is no user "{unknown[0]}".', param=field)
            installation.set_memory_settings(connection, new.model_dump_json())

        await self._change(admin, store)

    async def _change(self, admin: Key, change: Callable[[Connection], T]) -> T:
        def run(connection: Connection) -> T:
            installation.raise_generation(connection)
            require_admin(keyring.usable(accounts.get_key(connection, admin.id)))
            return change(connection)

        result = await self._database.write(run)
        await self._keyring.refresh()
        return result


def require_admin(key: Key) -> None:
    if not key.admin:
        raise Forbidden("This needs an admin key.")


def issue_key(connection: Connection, form: NewKey, secret: str, key_id: str | None = None) -> Key:
    if form.user_id and not accounts.get_user(connection, form.user_id):
        raise Unprocessable(f'user_id: there is no user "{form.user_id}".', param="user_id")
    key = Key(
        id=key_id or new_id("key"),
        hint=keyring.hint(secret),
        user_id=form.user_id,
        team_id=None,
        name=form.name,
        admin=form.admin,
        subjects=form.subjects or ("optional" if form.user_id else "required"),
        created_at=now(),
        expires_at=stamp(form.expires_at),
    )
    accounts.add_key(connection, key, keyring.digest(secret))
    return key
