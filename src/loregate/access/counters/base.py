"""A store for the last minute's traffic and the rounds in flight."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from msgspec import Struct

from loregate.access.limits import Holders
from loregate.stamps import SECOND
from loregate.storage.usage import UsageRow

UPKEEP_INTERVAL_S = 5
FLIGHT_LEASE = 4 * UPKEEP_INTERVAL_S * SECOND  # after this, a dead process's rounds no longer count

Corrections = Sequence[tuple[int, int]]  # tokens, by second


class Ticket(Struct, frozen=True):
    """An admitted round. Its estimated tokens count until it is settled, so that parallel rounds see each other."""

    holders: Holders
    second: int
    estimate: int
    id: str = ""  # where a shared store counts it

    def corrections(self, row: UsageRow) -> Corrections:
        """The estimate is taken back, and the real tokens count from when they were known."""
        return (self.second, -self.estimate), (row.created_at // SECOND, row.input_tokens + row.output_tokens)


class Traffic(ABC):
    """One that is down raises `Unavailable`."""

    @abstractmethod
    async def admit(self, ticket: Ticket) -> None:
        """Or raise `LimitReached`."""

    @abstractmethod
    async def settle(self, ticket: Ticket, corrections: Corrections) -> None: ...

    @abstractmethod
    async def upkeep(self, flying: Sequence[Ticket]) -> None: ...

    async def close(self) -> None:  # noqa: B027
        """Of one that has connections of its own."""
