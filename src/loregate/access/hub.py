"""On an edge gateway: the hub that vouches for its callers and holds their memories."""

import asyncio
import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from cachetools import TTLCache
from cryptography.exceptions import InvalidTag
from msgspec import Struct, structs

from loregate.access import keyring
from loregate.access.settings import MemorySettings, Switch
from loregate.config import MemoryConfig
from loregate.errors import Conflict, Forbidden, LoregateError, Unauthenticated, Unavailable
from loregate.outbound import Route
from loregate.sealed import seal, unseal
from loregate.stamps import now
from loregate.storage import Connection, accounts, installation, jobs
from loregate.storage.accounts import Key, Limited, Subjects, named_owner
from loregate.storage.database import Database
from loregate.storage.view import View

BAD_GATEWAY_TOKEN = "invalid_gateway_token"
_FRESH_S = 0.9
_MOST_CALLERS = 100_000
_MAY_FIND_NOTHING = ("read", "forget", "erased", "erasures")  # on any other route, 404 or 409 is not a hub speaking


class Vouched(Limited, frozen=True):
    """A key of the hub's, as an edge is to treat it."""

    id: str = ""
    user_id: str | None = None
    models: list[str] | None = None
    subjects: Subjects = "optional"
    expires_at: int | None = None


class Resolution(Struct, frozen=True):
    """Otari's hubs give only the first three."""

    enabled: bool
    scope: str | None = None
    recall_limit: int | None = None
    caller: Vouched | None = None
    settings: dict[str, Any] | None = None


class Caller(Struct):
    key: Key
    resolution: Resolution
    settings: MemorySettings
    asked_at: float
    answered: bool = True  # when the hub was last asked about this caller


class _Problem(Struct):
    message: str = ""
    code: str | None = None


class _Refusal(Struct):
    error: _Problem


class Hub:
    def __init__(self, config: MemoryConfig, database: Database, environment: Mapping[str, str]) -> None:
        assert config.remote_url and config.remote_token
        self._url, self._token = f"{config.remote_url}/gateway/memory/", config.remote_token.get_secret_value().strip()
        self._config, self._database = config, database
        self._route = Route(self._url, environment)
        self._sealing_key = hashlib.sha256(b"vouched keys:" + self._token.encode()).digest()
        self._callers: TTLCache[str, Caller] = TTLCache(_MOST_CALLERS, ttl=keyring.TRUSTED_S)

    async def vouch(self, secret: str) -> Key:
        """Asks at most once a second. While the hub is down, its last word holds for a few minutes."""
        name = _name(secret)
        known, moment = self._callers.get(name), time.monotonic()
        if known and moment - known.asked_at < _FRESH_S:
            return known.key
        timeout_ms = self._config.recall_timeout_ms if known else self._config.remember_timeout_ms
        try:
            resolution = await self._post("resolve", secret, {}, Resolution, timeout_ms)
            key = await self._database.read(accounts.get_key, name)
            if not key or key != self._key(name, secret, resolution, key):
                key = await self._database.write(self._keep, self._key(name, secret, resolution, key))
        except Unavailable:
            if not known:
                raise
            known.asked_at, known.answered = time.monotonic(), False
            return known.key
        except LoregateError:
            self._callers.pop(name, None)
            raise Unauthenticated("This API key is neither this gateway's nor one that its hub vouches for.") from None
        self._callers[name] = Caller(key, resolution, _settings(resolution), moment)
        return key

    def knows(self, secret: str) -> bool:
        return _name(secret) in self._callers

    def caller(self, key: Key) -> Caller | None:
        return self._callers.get(key.id)

    async def recognise(self, key: Key) -> None:
        """For a queued turn, whose caller this process may never have met."""
        if not self.caller(key):
            try:
                await self.vouch(self._user_token(key))
            except Unauthenticated:
                raise Forbidden("The hub no longer accepts the key that saved this turn.") from None

    async def ask[T](self, route: str, key: Key | None, body: object, shape: type[T], timeout_ms: int) -> T:
        return await self._post(route, self._user_token(key) if key else None, body, shape, timeout_ms)

    async def close(self) -> None:
        await self._route.close()

    def _user_token(self, key: Key) -> str:
        if secret := self._secret_of(key):
            return secret
        raise Forbidden("The hub has not vouched for this key under the present gateway token.", code="not_enrolled")

    def _secret_of(self, key: Key) -> str:
        with suppress(InvalidTag):  # the gateway token has changed since
            return unseal(key.vouched, self._sealing_key, str) if key.vouched else ""
        return ""

    def _key(self, name: str, secret: str, resolution: Resolution, old: Key | None) -> Key:
        theirs = resolution.caller or Vouched()
        copied = {field: getattr(theirs, field) for field in Vouched.__struct_fields__ if field != "created_at"}
        owner = named_owner(theirs.user_id, theirs.id)
        copied |= {"id": name, "user_id": local_user(owner) if owner else None}
        new = Key(name, keyring.hint(secret), None, None, "From the hub", False, "optional", created_at=now())
        sealed = old.vouched if old and self._secret_of(old) else seal(secret, self._sealing_key)
        return structs.replace(old or new, **copied, vouched=sealed)

    def _keep(self, connection: Connection, key: Key) -> Key:
        if old := accounts.get_key(connection, key.id):
            if old.vouched != key.vouched:  # its turns could not be sent since the gateway token changed
                jobs.retry(connection, View(key.owner, None))
            accounts.update_key(connection, key.id, **{k: v for k, v in structs.asdict(key).items() if k != "id"})
            installation.raise_generation(connection)
        else:  # under a digest that no key has, since only the hub can say whether it is still good
            accounts.add_key(connection, key, key.id.encode())
        return key

    async def _post[T](self, route: str, secret: str | None, body: object, shape: type[T], timeout_ms: int) -> T:
        headers = {"content-type": "application/json", "x-gateway-token": self._token, "x-user-token": secret or ""}
        session = self._route.session(aiohttp.ClientTimeout())
        try:
            async with (
                asyncio.timeout(timeout_ms / 1000),
                session.post(
                    self._url + route, data=msgspec.json.encode(body), headers=headers, allow_redirects=False
                ) as answer,
            ):
                data = await answer.read()
            if answer.status < 300:
                return msgspec.json.decode(data or b"null", type=shape)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise _down(type(error).__name__) from error
        problem = _Problem(f"The hub answered {answer.status}.")
        with suppress(ValueError):
            problem = msgspec.json.decode(data, type=_Refusal).error
        refusals = (400, 401, 403, 422, *((404, 409) if route in _MAY_FIND_NOTHING else ()))
        if answer.status not in refusals or problem.code == BAD_GATEWAY_TOKEN:
            raise _down(problem.message)
        refusal = (Forbidden if answer.status in (401, 403) else LoregateError)(problem.message, code=problem.code)
        refusal.status = answer.status
        raise refusal


def local_user(owner: str) -> str:
    """The edge's name for an owner at the hub, apart from its own users and the same for each of the owner's keys."""
    kind, _, id_ = owner.partition(":")
    return f"hub:{id_}" if kind == "user" else f"hub-{kind}:{id_}"


def require_own_memories(config: MemoryConfig) -> None:
    if config.remote_url:
        where = f"This gateway is an edge. Its memories and their settings are at its hub, {config.remote_url}."
        raise Conflict(where, code="memory_is_remote")


def _name(secret: str) -> str:
    return f"hub_{hashlib.sha256(b'id:' + secret.encode()).hexdigest()[:32]}"


def _settings(resolution: Resolution) -> MemorySettings:
    given = resolution.settings or {"enabled": True, "read": Switch(enabled=True)}
    known = {name: value for name, value in given.items() if name in MemorySettings.model_fields}
    return MemorySettings(**known) if resolution.enabled else MemorySettings()


def _down(cause: str) -> Unavailable:
    return Unavailable(f"The memory hub cannot be used: {cause}", code="hub_unavailable")
