from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Item:
    """Something to remember. With a speaker it is a verbatim turn."""

    text: str
    occurred_at: datetime | None = None
    conversation: str | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Match:
    position: int  # among the items that its space was given
    why: str


@dataclass(frozen=True)
class Found:
    matches: list[Match]
    seconds: float


class Store(ABC):
    """Each space is given its items once, by `add` or by `fill`."""

    name: str

    @abstractmethod
    async def add(self, space: str, items: Sequence[Item]) -> float:
        """Store them as a user would, with no model call. Returns the seconds until they are searchable."""

    @abstractmethod
    async def fill(self, space: str, texts: Sequence[str], count: int) -> None:
        """Write `count` memories straight to storage, going round `texts`, each of which is embedded only once."""

    @abstractmethod
    async def search(self, space: str, query: str, limit: int, *, relevant_only: bool = False) -> Found: ...
