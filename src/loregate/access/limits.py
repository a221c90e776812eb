"""The rules of limits, wherever the counting is done. A *holder* is a key, its user or its team."""

from collections import deque
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache

from msgspec import Struct

from loregate.errors import LimitReached
from loregate.stamps import DAY, SECOND, now
from loregate.storage import Connection, accounts, usage
from loregate.storage.accounts import Account, Key, Limited, Period, team_owner, user_owner

WINDOW_S = 60
_EPOCH = date(1970, 1, 1)
_WAIT_WITH_NO_RESET_S = 3600


class Holder(Struct, frozen=True):
    name: str
    limits: Limited

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]


class Holders(Struct, frozen=True):
    """Those of a key's holders that have each kind of limit."""

    rated: tuple[Holder, ...] = ()
    capped: tuple[Holder, ...] = ()
    budgeted: tuple[Holder, ...] = ()


def holder_names(key_id: str | None, user_id: str | None, team_id: str | None) -> list[str]:
    return [
        name
        for name in (key_id and f"key:{key_id}", user_id and user_owner(user_id), team_id and team_owner(team_id))
        if name
    ]


def load_holders(connection: Connection, key: Key) -> Holders:
    limited: list[Limited] = [accounts.get_key(connection, key.id) or key]
    limited += [accounts.get(connection, "user", key.user_id) or Limited()] if key.user_id else []
    limited += [accounts.get(connection, "team", key.team_id) or Limited()] if key.team_id else []
    holders = list(map(Holder, holder_names(key.id, key.user_id, key.team_id), limited, strict=True))
    return Holders(
        tuple(each for each in holders if each.limits.rpm or each.limits.tpm),
        tuple(each for each in holders if each.limits.max_concurrent),
        tuple(each for each in holders if each.limits.budget_usd is not None),
    )


class Window:
    """The last minute, as a `[second, requests, tokens]` for each second that had any."""

    __slots__ = ("_seconds", "requests", "tokens")

    def __init__(self, seconds: Iterable[list[int]] = ()) -> None:
        self._seconds = deque(seconds)
        self.requests = sum(each[1] for each in self._seconds)
        self.tokens = sum(each[2] for each in self._seconds)

    def add(self, second: int, requests: int, tokens: int) -> None:
        """To the present second, or as a correction to an earlier one."""
        if not self._seconds or self._seconds[-1][0] < second:
            self._seconds.append([second, 0, 0])
        for counted in reversed(self._seconds):
            if counted[0] <= second:
                counted[1] += requests
                counted[2] += tokens
                self.requests += requests
                self.tokens += tokens
                return

    def check(self, holder: Holder, second: int) -> None:
        while self._seconds and self._seconds[0][0] <= second - WINDOW_S:
            _, requests, tokens = self._seconds.popleft()
            self.requests -= requests
            self.tokens -= tokens
        if (most := holder.limits.rpm) and self.requests >= most:
            raise self._refusal(holder, f"{most} requests", 1, self.requests - most, second)
        if (most := holder.limits.tpm) and self.tokens >= most:
            raise self._refusal(holder, f"{most} tokens", 2, self.tokens - most, second)

    def _refusal(self, holder: Holder, limit: str, column: int, excess: int, second: int) -> LimitReached:
        for counted in self._seconds:
            if (excess := excess - counted[column]) < 0:
                break
        message = f"The {holder.kind} has reached its limit of {limit} a minute."
        return LimitReached(message, retry_after=counted[0] + WINDOW_S - second)


def check_concurrency(holder: Holder, in_flight: int) -> None:
    if in_flight >= (most := holder.limits.max_concurrent or 0):
        raise LimitReached(f"The {holder.kind} has reached its limit of {most} concurrent requests.", retry_after=1)


def check_budget(holder: Holder, spent: float, moment: int) -> None:
    budget, period = holder.limits.budget_usd or 0, holder.limits.budget_period
    if spent >= budget * (1 - 1e-9):  # ten rounds of $0.10 add up to a little less than $1
        resets_in = (period_days(period, moment // DAY)[1] * DAY - moment) / SECOND
        message = f"The {holder.kind} has spent its budget of ${budget:g}{f' for this {period}' if period else ''}."
        refusal = LimitReached(message, retry_after=resets_in if period else _WAIT_WITH_NO_RESET_S)
        refusal.code, refusal.headers["x-should-retry"] = "budget_exceeded", "false"
        raise refusal


@lru_cache(maxsize=16)
def period_days(period: Period | None, day: int) -> tuple[int, int]:
    """The first day of the period that holds `day`, and that of the next. UTC; a week begins on Monday."""
    today = _EPOCH + timedelta(day)
    match period:
        case "day":
            return day, day + 1
        case "week":
            return day - today.weekday(), day - today.weekday() + 7
        case "month":
            first = today.replace(day=1)
            return (first - _EPOCH).days, ((first + timedelta(32)).replace(day=1) - _EPOCH).days
    return 0, 0


def spent_in_period(connection: Connection, kind: str, holder: Account | Key) -> float:
    return usage.spent(connection, f"{kind}:{holder.id}", period_days(holder.budget_period, now() // DAY)[0])
