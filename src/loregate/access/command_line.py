"""Who the command line is, to the services and in the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import structs

from loregate.access import directory, keyring
from loregate.stamps import DAY, now
from loregate.storage import accounts
from loregate.storage.accounts import Key
from loregate.storage.database import Database

OPERATOR = Key("cli", "none", None, None, "Command line", admin=True, subjects="optional")


@contextmanager
def acting(database: Database, user_id: str | None, *, admin: bool = False) -> Iterator[Key]:
    """Memory operations read their key from the database, so this is a stored key whose secret nobody is given.

    One with admin rights expires when the command ends, so that it is never taken for a way to administer.
    """
    key_id = f"{OPERATOR.id}{'-all' if admin else ''}:{user_id}" if user_id else OPERATOR.id
    until = now() + 7 * DAY if admin else None
    key = structs.replace(OPERATOR, id=key_id, user_id=user_id, admin=admin, created_at=now(), expires_at=until)
    with database.writing() as connection:
        if user_id:
            directory.get(connection, "user", user_id)
        digest = keyring.digest(keyring.new_secret())
        if accounts.get_key(connection, key_id):
            renewed = {"digest": digest, "hint": key.hint, "admin": admin, "expires_at": until, "revoked_at": None}
            accounts.update_key(connection, key_id, **renewed)
        else:
            accounts.add_key(connection, key, digest)
    try:
        yield key
    finally:
        if admin:
            with database.writing() as connection:
                accounts.update_key(connection, key_id, expires_at=now())
