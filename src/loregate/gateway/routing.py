"""Which of an alias's targets to try, and when. What it learns is this process's own."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from cachetools import TTLCache

from loregate.config import ModelConfig
from loregate.errors import LimitReached, ProviderFailed
from loregate.gateway.call import Call
from loregate.gateway.round import ProviderRefused
from loregate.logs import log
from loregate.protocols.body import MISSHAPEN, encode
from loregate.protocols.neutral import text_of
from loregate.providers.catalog import Target

_LONGEST_WAIT_S = 10
_LONGEST_COOLDOWN_S = 3600
_FIRST_BACKOFF_S = 0.25
_PASSING = (408, 409, 429)
_ACCOUNT = (401, 402)  # the gateway's own key or credit: another target may do, but not this one again


class Health:
    def __init__(self) -> None:
        self.cool_until: dict[Target, float] = {}  # after the others until then
        self.barred_until: dict[Target, float] = {}  # not at all until then: the provider said so
        self.staying: TTLCache[bytes, Target] = TTLCache(100_000, ttl=3600)


class Plan:
    """One call's attempts: each target in turn, and then again, for as many passes as the alias allows."""

    def __init__(self, health: Health, call: Call, targets: tuple[Target, ...], config: ModelConfig) -> None:
        self._health, self._call, self._targets, self._config = health, call, targets, config
        self._spent: set[Target] = set()
        self._failure: ProviderFailed | None = None

    def steps(self) -> Iterator[Target | float]:
        """The targets to try, and between them the seconds to wait."""
        health, kept = self._health, None
        if untroubled := not health.cool_until and not health.staying:
            yield self._targets[0]
        if health.staying and len(self._targets) > 1:
            name, under_way = _conversation(self._call)
            kept = health.staying.get(name) if under_way else None
        for again in range(self._config.retries + 1):
            now = time.monotonic()
            left = [each for each in self._targets[untroubled and not again :] if each not in self._spent]
            wait = min((health.barred_until.get(target, 0) - now for target in left), default=0)
            if wait > _LONGEST_WAIT_S and not again:
                continue
            if wait > _LONGEST_WAIT_S or (again and not left):
                break
            if (wait := max(wait, again and _FIRST_BACKOFF_S * 2 ** (again - 1))) > 0:
                yield min(wait + 0.01, _LONGEST_WAIT_S)
            for target in sorted(left, key=lambda each: (health.cool_until.get(each, 0) > now, each != kept)):
                if health.barred_until.get(target, 0) <= time.monotonic():
                    yield target

    def served(self, target: Target) -> None:
        health = self._health
        if health.cool_until and health.barred_until.get(target, 0) <= time.monotonic():
            health.cool_until.pop(target, None)
        if target is not self._targets[0]:
            health.staying[_conversation(self._call)[0]] = target
        elif health.staying and len(self._targets) > 1:
            health.staying.pop(_conversation(self._call)[0], None)

    def failed(self, target: Target, error: ProviderFailed) -> bool:
        """Whether to go on. What the client got wrong would be wrong anywhere."""
        # The alias chose the model, so one that is not found is no fault of the client's. Stored history may be.
        missing = error.status == 404 and not self._call.protocol.continues(self._call.body)
        if error.status == 508 or (error.status < 500 and error.status not in (*_PASSING, *_ACCOUNT) and not missing):
            return False
        log.warning("a target failed", request_id=self._call.request_id, target=target.name, cause=error.message)
        headers = dict(error.relayed_headers) if isinstance(error, ProviderRefused) else {}
        wait, now = _retry_after(headers), time.monotonic()
        self._health.cool_until[target] = now + (self._config.cooldown_s if wait is None else wait)
        if wait:
            self._health.barred_until[target] = now + wait
        if missing or error.status in (*_ACCOUNT, 504) or headers.get(b"x-should-retry") == b"false":
            self._spent.add(target)
        self._failure = error
        return True

    def skip(self, target: Target) -> bool:
        """Whether to go on: a fallback that cannot take this call is passed over."""
        self._spent.add(target)
        return target != self._targets[0]

    def failure(self) -> Exception:
        wait = self._health.barred_until.get(self._targets[0], 0) - time.monotonic()
        return self._failure or LimitReached("This model's provider has asked for a pause.", retry_after=wait)


def _retry_after(headers: dict[bytes, bytes]) -> float | None:
    given = headers.get(b"retry-after", b"").decode("latin-1")
    for read in (
        lambda: float(headers[b"retry-after-ms"]) / 1000,
        lambda: float(given),
        lambda: parsedate_to_datetime(given).timestamp() - time.time(),
    ):
        with suppress(KeyError, ValueError, OverflowError):
            return min(_LONGEST_COOLDOWN_S, max(0, read()))  # type: ignore[no-untyped-call]
    return None


def _conversation(call: Call) -> tuple[bytes, bool]:
    """A name from its opening, and whether it has had a reply yet."""
    opening, under_way = [], False
    with suppress(*MISSHAPEN):
        for item in call.body.get(call.protocol.history_field) if call.path is None else ():
            message = call.protocol.read(item)
            if under_way := message.role == "assistant":
                break
            opening += [text_of(message.parts)] * (message.role == "user")
    if isinstance(given := call.body.get(call.protocol.history_field), str):
        opening = [given]
    return hashlib.sha256(encode([call.key and call.key.owner, call.model, opening])).digest()[:16], under_way
