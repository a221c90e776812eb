"""The request that the current task serves, for logs, metrics and traces. It holds no text of a user's."""

from contextvars import ContextVar

from msgspec import Struct


class Recall(Struct, frozen=True, gc=False):
    began: int
    ended: int
    hits: int


class Underway(Struct, gc=False):
    """A moment is 0 until it has come."""

    id: str
    route: str = ""
    status: int = 499  # stays so if the client leaves before the reply begins
    read_at: int = 0
    first_round_began: int = 0
    last_round_ended: int = 0
    answered_at: int = 0
    recall: Recall | None = None
    degraded: str = ""  # why recall was


current: ContextVar[Underway | None] = ContextVar("request", default=None)


def request_id() -> str:
    request = current.get()
    return request.id if request else ""
