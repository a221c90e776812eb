"""What every administrative change goes through."""

from collections.abc import Callable

from loregate.access import keyring
from loregate.access.keyring import Keyring
from loregate.errors import Conflict, Forbidden
from loregate.stamps import now
from loregate.storage import Connection, accounts, installation
from loregate.storage.accounts import Key
from loregate.storage.database import Database


class Administration:
    def __init__(self, database: Database, keys: Keyring) -> None:
        self._database = database
        self._keyring = keys

    async def read[T](self, admin: Key, work: Callable[[Connection], T]) -> T:
        def run(connection: Connection) -> T:
            require_admin(keyring.usable(accounts.get_key(connection, admin.id)))
            return work(connection)

        return await self._database.read(run)

    async def change[T](self, admin: Key, work: Callable[[Connection], T]) -> T:
        """It holds in this process at once, and in the others within a second."""

        def run(connection: Connection) -> T:
            installation.raise_generation(connection)
            require_admin(keyring.usable(accounts.get_key(connection, admin.id)))
            result = work(connection)
            if not accounts.has_admin_key(connection, now()):
                raise Conflict("This would leave no admin key. Make another one first.")
            return result

        result = await self._database.write(run)
        await self._keyring.refresh()
        return result


def require_admin(key: Key) -> None:
    if not key.admin:
        raise Forbidden("This needs an admin key.")
