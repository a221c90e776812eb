"""An edge gateway's keys: its own, which have no memory, and those that its hub vouches for."""

from loregate.access.hub import Hub
from loregate.access.keyring import Keyring
from loregate.access.settings import MemorySettings
from loregate.storage.accounts import Key
from loregate.storage.database import Database

_OFF = MemorySettings()


class EdgeKeyring(Keyring):
    def __init__(self, database: Database, hub: Hub) -> None:
        super().__init__(database)
        self._hub = hub

    async def _find(self, secret: str) -> Key | None:
        """One of the edge's own is never shown to the hub, even when it has been revoked."""
        if not self._hub.knows(secret) and (own := await super()._find(secret)):
            return own
        return await self._hub.vouch(secret) if secret.isascii() and secret.isprintable() else None

    def settings(self, key: Key) -> MemorySettings:
        caller = self._hub.caller(key)
        return caller.settings if caller else _OFF
