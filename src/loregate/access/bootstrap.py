"""What a start makes sure of: the installation, the user `admin`, and a way to administer."""

from msgspec import Struct

from loregate.access import keyring
from loregate.access.forms import NewKey
from loregate.access.keys import issue_key
from loregate.access.settings import MemorySettings, Switch
from loregate.stamps import now
from loregate.storage import Connection, accounts, installation
from loregate.storage.accounts import Account

ADMIN_USER = "admin"
SUPPLIED_KEY_ID = "key_admin"


class FirstKeys(Struct, frozen=True):
    admin: str | None  # None where the configuration supplies it
    personal: str


def prepare(connection: Connection, supplied_admin_key: str | None, *, memory_on: bool) -> FirstKeys | None:
    """Gives the keys that it made, on the first start only."""
    made = None
    if installation.create(connection):
        accounts.add(connection, "user", Account(ADMIN_USER, None, created_at=now()))
        made = FirstKeys(None if supplied_admin_key else keyring.new_secret(), keyring.new_secret())
        issue_key(connection, NewKey(user_id=ADMIN_USER, name="Personal key"), made.personal)
        if made.admin:
            issue_key(connection, NewKey(user_id=ADMIN_USER, name="Admin key", admin=True), made.admin)
    if supplied_admin_key:
        _supply(connection, supplied_admin_key)
    if memory_on and installation.get(connection).memory_settings is None:
        everything_on = MemorySettings(enabled=True, read=Switch(enabled=True))
        installation.set_memory_settings(connection, everything_on.model_dump_json())
    installation.raise_generation(connection)
    return made


def _supply(connection: Connection, secret: str) -> None:
    """A new value takes the place of the one supplied before, which stops working."""
    if accounts.find_key(connection, keyring.digest(secret)):
        return
    accounts.add(connection, "user", Account(ADMIN_USER, None, created_at=now()))
    if accounts.get_key(connection, SUPPLIED_KEY_ID):
        renewed = {"digest": keyring.digest(secret), "hint": keyring.hint(secret), "admin": True}
        accounts.update_key(connection, SUPPLIED_KEY_ID, **renewed, revoked_at=None, expires_at=None)
    else:
        issue_key(
            connection, NewKey(user_id=ADMIN_USER, name="Supplied admin key", admin=True), secret, SUPPLIED_KEY_ID
        )
