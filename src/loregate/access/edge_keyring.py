"""An edge gateway's keys: its own, which have no memory, and those that its hub vouches for."""

from loregate.access.hub import Hub
from loregate.access.keyring import Keyring, usable
from loregate.access.settings import MemorySettings
from loregate.errors import Unauthenticated
from loregate.storage.accounts import Key
from loregate.storage.database import Database

_OFF = MemorySettings()


class EdgeKeyring(Keyring):
    def __init__(self, database: Database, hub: Hub) -> None:
        super().__init__(database)
        self._hub = hub

    async def authenticate(self, secret: str | None) -> Key:
        if not secret or not self._hub.knows(secret):
            try:
                return await super().authenticate(secret)
            except Unauthenticated:
                if not secret or not (secret.isascii() and secret.isprintable()):
                    raise
        return usable(await self._hub.vouch(secret))

    def settings(self, key: Key) -> MemorySettings:
        caller = self._hub.caller(key)
        return caller.settings if caller else _OFF
