"""Turns a presented key into a caller, with no query once the key has been seen.

Every change to keys, members or settings raises the installation's generation. Each process looks at it more than
twice a second, and forgets what it has cached when it has moved.
"""

import hashlib
import secrets
import time

from loregate.access import settings
from loregate.access.limits import Holders, load_holders
from loregate.access.settings import MemorySettings
from loregate.config import GATEWAY_KEY_PREFIX
from loregate.errors import Unauthenticated
from loregate.stamps import now
from loregate.storage import accounts, installation
from loregate.storage.accounts import Key
from loregate.storage.database import Database

REFRESH_INTERVAL_S = 0.4
TRUSTED_S = 300  # how long a checked key holds while it cannot be checked again


def new_secret() -> str:
    return GATEWAY_KEY_PREFIX + secrets.token_hex(24)


def digest(secret: str) -> bytes:
    """A key is too random to guess, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).digest()


def hint(secret: str) -> str:
    """Enough to tell keys apart in a list."""
    return f"{GATEWAY_KEY_PREFIX}…{secret[-4:]}" if secret.startswith(GATEWAY_KEY_PREFIX) and len(secret) > 40 else "…"


class Keyring:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._keys: dict[bytes, Key] = {}  # only real keys, so it is as bounded as their table
        self._holders: dict[str, Holders] = {}
        with database.reading() as connection:
            self.installation = installation.get(connection)
        self._settings = settings.parse(self.installation.memory_settings)
        self._refreshed_at = time.monotonic()

    def settings(self, key: Key) -> MemorySettings:
        return self._settings

    async def authenticate(self, secret: str | None) -> Key:
        if not secret:
            raise Unauthenticated("No API key was sent. Send it as `Authorization: Bearer KEY` or `x-api-key: KEY`.")
        return usable(await self._find(secret))

    async def _find(self, secret: str) -> Key | None:
        presented = digest(secret)
        if (key := self._keys.get(presented)) is None or time.monotonic() - self._refreshed_at > TRUSTED_S:
            generation = self.installation.generation
            key = await self._database.read(accounts.find_key, presented)
            if key and generation == self.installation.generation:
                self._keys[presented] = key
        return key

    async def holders(self, key: Key) -> Holders:
        if (holders := self._holders.get(key.id)) is None:
            generation = self.installation.generation
            holders = await self._database.read(load_holders, key)
            if generation == self.installation.generation:
                self._holders[key.id] = holders
        return holders

    async def refresh(self) -> None:
        current = await self._database.read(installation.get)
        self._refreshed_at = time.monotonic()
        if current.generation > self.installation.generation:
            self.installation, self._settings = current, settings.parse(current.memory_settings)
            self._keys.clear()
            self._holders.clear()


def usable(key: Key | None) -> Key:
    if key is None:
        raise Unauthenticated("This API key is not one of this gateway's.")
    if key.revoked_at is not None:
        raise Unauthenticated("This API key has been revoked.")
    if key.expires_at is not None and key.expires_at <= now():
        raise Unauthenticated("This API key has expired.")
    return key
