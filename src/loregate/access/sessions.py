"""Dashboard sessions. Each use reads the database, so one ends in every process at the moment that its key does."""

import secrets

from loregate.access import keyring
from loregate.errors import Unauthenticated
from loregate.stamps import DAY, now
from loregate.storage import Connection, accounts, sessions
from loregate.storage.accounts import Key
from loregate.storage.database import Database

LIFETIME = 7 * DAY


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, secret: str) -> str:
        """Gives the token, which says nothing of the key."""
        token, presented = new_token(), keyring.digest(secret)
        keyring.usable(await self._database.read(accounts.find_key, presented))

        def write(connection: Connection) -> None:
            sessions.sweep(connection, now())
            sessions.add(connection, keyring.digest(token), presented, now() + LIFETIME)

        await self._database.write(write)
        return token

    async def key_of(self, token: str) -> Key:
        if key := await self._database.read(sessions.key_of, keyring.digest(token), now()):
            return keyring.usable(key)
        raise Unauthenticated("Sign in first.")

    async def end(self, token: str) -> None:
        await self._database.write(sessions.delete, keyring.digest(token))
