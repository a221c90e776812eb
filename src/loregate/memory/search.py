"""A search within a view: rank its spaces, then load the hits through the view again."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from loregate.memory.index import ACTIVE, PENDING, SUPERSEDED, SpaceIndex
from loregate.memory.indexes import Indexes
from loregate.memory.query import Query
from loregate.memory.ranking import Ranked, rank
from loregate.memory.union import Part
from loregate.stamps import now
from loregate.storage import Connection, memories, spaces
from loregate.storage.accounts import team_owner, user_owner
from loregate.storage.memories import Memory, Status
from loregate.storage.spaces import Space
from loregate.storage.view import View

# An administrator may search thousands of spaces, and only so many indexes are held at once.
_SPACES_AT_ONCE = 64
MOST_PINS = 20

_CODES = {"active": ACTIVE, "pending": PENDING, "superseded": SUPERSEDED}


class Hit(Struct, frozen=True):
    memory: Memory
    rank: Ranked | None  # None for a pinned memory that did not match


class Scope(Struct, frozen=True):
    """Which of a view's memories are wanted."""

    statuses: tuple[Status, ...] = ("active", "pending")
    as_of: int | None = None
    user_id: str | None = None
    team_id: str | None = None
    facts_only: bool = False
    for_model: bool = False  # without others' pins
    unasked: bool = False  # only what is relevant, and the pins


class Searcher:
    def __init__(self, indexes: Indexes, floor: float) -> None:
        self._indexes = indexes
        self._floor = floor

    def search(self, connection: Connection, view: View, query: Query, limit: int, scope: Scope) -> list[Hit]:
        visible = spaces.visible(connection, view)
        ranked: list[Ranked] = []
        pins: list[int] = []
        for start in range(0, len(visible), _SPACES_AT_ONCE):
            with self._indexes.open(connection, visible[start : start + _SPACES_AT_ONCE]) as opened:
                parts = [Part(index, _allowed(view, scope, space, index)) for space, index in opened]
                if parts and limit:
                    ranked += rank(parts, query, limit, self._floor, relevant_only=scope.unasked)
                if scope.unasked:
                    pins += (seq for index, rows in parts for seq in index["seq"][rows & index["pinned"]].tolist())
        ranked.sort(key=lambda each: -each.score)
        wanted: dict[int, Ranked | None] = dict.fromkeys(sorted(pins)[-MOST_PINS:][::-1])
        wanted |= {each.seq: each for each in ranked[:limit]}
        loaded = {memory.seq: memory for memory in memories.by_seq(connection, view, list(wanted))}
        hits = [Hit(loaded[seq], each) for seq, each in wanted.items() if seq in loaded]
        return [hit for hit in hits if scope.team_id in (None, hit.memory.team_id)]


def _allowed(view: View, scope: Scope, space: Space, index: SpaceIndex) -> NDArray[np.bool_]:
    status = index["status"]
    if scope.as_of is None:
        allowed = np.logical_or.reduce([status == _CODES.get(wanted, -1) for wanted in scope.statuses])
        allowed &= index["expires"] > now()
    else:
        allowed = ((status == ACTIVE) | (status == SUPERSEDED)) & (index["dated"] <= scope.as_of)
        allowed &= np.minimum(index["ended"], index["expires"]) > scope.as_of
    if space.owner != view.owner:
        allowed &= status != PENDING
    if space.owner.startswith(team_owner("")):
        allowed &= index["owner"] != hash(view.owner)  # those are in the caller's own space too
        if scope.for_model:
            allowed &= ~index["pinned"]  # a standing instruction binds its author alone
    if scope.facts_only:
        allowed &= ~index["verbatim"]
    if scope.user_id:
        allowed &= index["owner"] == hash(user_owner(scope.user_id))
    return np.asarray(allowed)
