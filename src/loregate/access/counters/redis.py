"""Traffic, counted in Redis or Valkey.

A round is counted in the transaction that reads what came before it, and taken out again if that was too much. So a
race can turn one away too early, near the limit, but never lets one too many in.
"""

from collections.abc import Sequence
from typing import Any

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from loregate.access.counters.base import FLIGHT_LEASE, Corrections, Ticket, Traffic
from loregate.access.limits import WINDOW_S, Holder, Window, check_concurrency
from loregate.errors import LimitReached, StartupError, Unavailable
from loregate.stamps import now

_TIMEOUT_S = 1
_KEPT_S = 2 * WINDOW_S


class RedisTraffic(Traffic):
    def __init__(self, url: str, installation_id: str) -> None:
        self._prefix = installation_id
        try:
            timeouts: dict[str, Any] = {"socket_timeout": _TIMEOUT_S, "socket_connect_timeout": _TIMEOUT_S}
            self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 1), max_connections=10_000, **timeouts)
        except ValueError as error:
            raise StartupError(f"redis_url: {error}") from None

    async def admit(self, ticket: Ticket) -> None:
        holders, batch = ticket.holders, self._redis.pipeline()
        for holder in holders.capped:
            batch.zcount(self._name(holder, "flights"), now(), "+inf")
        for holder in holders.rated:
            for minute in (-1, 0):
                batch.hgetall(self._name(holder, ticket.second // WINDOW_S + minute))
        self._count(batch, ticket, ticket.second, 1, ticket.estimate)
        self._fly(batch, ticket)
        answers = iter(await self._run(batch))
        try:
            for holder in holders.capped:
                check_concurrency(holder, next(answers))
            for holder in holders.rated:
                _window(next(answers) | next(answers)).check(holder, ticket.second)
        except LimitReached:
            self._count(batch, ticket, ticket.second, -1, -ticket.estimate)
            await self._land(batch, ticket)
            raise

    async def settle(self, ticket: Ticket, corrections: Corrections) -> None:
        batch = self._redis.pipeline()
        for second, tokens in corrections:
            self._count(batch, ticket, second, 0, tokens)
        await self._land(batch, ticket)

    async def upkeep(self, flying: Sequence[Ticket]) -> None:
        batch = self._redis.pipeline()
        for ticket in flying:
            self._fly(batch, ticket)
        for name in {self._name(holder, "flights") for ticket in flying for holder in ticket.holders.capped}:
            batch.zremrangebyscore(name, 0, now())
        await self._run(batch.ping())  # type: ignore[arg-type]

    async def close(self) -> None:
        await self._redis.aclose()

    def _name(self, holder: Holder, what: object) -> str:
        return f"{self._prefix}:{holder.name}:{what}"

    def _count(self, batch: Pipeline, ticket: Ticket, second: int, requests: int, tokens: int) -> None:
        """A minute has a hash, and a second two fields in it."""
        for holder in ticket.holders.rated:
            name = self._name(holder, second // WINDOW_S)
            for field, amount in ((2 * second, requests), (2 * second + 1, tokens)):
                if amount:
                    batch.hincrby(name, str(field), amount)
            batch.expire(name, _KEPT_S)

    def _fly(self, batch: Pipeline, ticket: Ticket) -> None:
        for holder in ticket.holders.capped:
            batch.zadd(self._name(holder, "flights"), {ticket.id: now() + FLIGHT_LEASE})
            batch.expire(self._name(holder, "flights"), _KEPT_S)

    async def _land(self, batch: Pipeline, ticket: Ticket) -> None:
        for holder in ticket.holders.capped:
            batch.zrem(self._name(holder, "flights"), ticket.id)
        await self._run(batch)

    async def _run(self, batch: Pipeline) -> list[Any]:
        try:
            return await batch.execute()
        except (RedisError, OSError) as error:
            raise Unavailable(f"Redis cannot be used ({type(error).__name__}).", code="redis_unavailable") from error


def _window(fields: dict[bytes, bytes]) -> Window:
    seconds: dict[int, list[int]] = {}
    for field, amount in fields.items():
        second, column = divmod(int(field), 2)
        seconds.setdefault(second, [second, 0, 0])[column + 1] = int(amount)
    return Window(sorted(seconds.values()))
