"""Makes one reply of several rounds', without the calls that the client must not see."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from typing import ClassVar

from loregate.errors import ProviderFailed
from loregate.protocols import sse
from loregate.protocols.body import MISSHAPEN, Body, Json


class Splicer(ABC):
    """The first round's opening waits for the first content, so that a failure until then can still be an HTTP error.
    Each round's closing events are swallowed, and `closing` makes the only ones.
    """

    output_tokens_field: ClassVar[str] = "output_tokens"

    def __init__(self, body: Body, hidden: Set[str]) -> None:
        """`body` is the client's own; `hidden` are the names of the gateway's tools."""
        self._body = body
        self._hidden = hidden
        self._opening: Json | None = None
        self._opened = False
        self._id: str | None = None  # the reply's, as the opening gave it
        self._places: dict[object, int | None] = {}  # where this round's parts are in the reply; None if hidden
        self._next_place = 0

    def next_round(self) -> None:
        self._places = {}

    def feed(self, frames: bytes, *, show: bool = True) -> bytes:
        """What the client gets of a round's frames. Of those that it is not shown, only the opening is noted."""
        try:
            events = list(filter(None, map(sse.parse, sse.split(frames))))
            self._opening = self._opening or next(filter(None, map(self._open, events)), None)
            spliced = list(filter(None, map(self._splice, events))) if show else []
        except MISSHAPEN as error:
            raise ProviderFailed("The provider sent a stream event of an unexpected shape.") from error
        return self._frames(spliced) if spliced else b""

    def keepalive(self) -> bytes:
        if not self._opening:
            return sse.KEEPALIVE
        return self._frames(self._ping(self._opening)) or sse.KEEPALIVE

    def closing(self, reply: Json) -> bytes:
        """`reply` is from `merge`."""
        return self._frames(self._close(reply))

    def merge(self, replies: Sequence[Json]) -> Json:
        """The input tokens are the last round's: clients take them for the size of the context, and compact by it."""
        usage = dict(replies[-1].get("usage") or {})
        earlier = sum((reply.get("usage") or {}).get(self.output_tokens_field) or 0 for reply in replies[:-1])
        for field in usage.keys() & {self.output_tokens_field, "total_tokens"}:
            usage[field] = (usage[field] or 0) + earlier
        named = {"id": self._id} if self._id else {}
        return self._merge(replies) | named | ({"usage": usage} if usage else {})

    def _place(self, part: object, *, hidden: bool) -> None:
        self._places[part] = None if hidden else self._next_place
        self._next_place += not hidden

    def _frames(self, events: list[Json]) -> bytes:
        if self._opening and not self._opened:
            events, self._opened = [self._opening, *events], True
        return b"".join(map(self._frame, events))

    def _frame(self, event: Json) -> bytes:
        return sse.named(event)

    @abstractmethod
    def _open(self, event: Json) -> Json | None:
        """The reply's opening event, where it can be made from this one."""

    @abstractmethod
    def _splice(self, event: Json) -> Json | None: ...

    @abstractmethod
    def _ping(self, opening: Json) -> list[Json]: ...

    @abstractmethod
    def _close(self, reply: Json) -> list[Json]: ...

    @abstractmethod
    def _merge(self, replies: Sequence[Json]) -> Json: ...
