"""Memories. Each write here advances the spaces that it touches, so that no index can miss it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import spaces, sql
from loregate.storage.accounts import team_owner, user_owner
from loregate.storage.prepared import Prepared
from loregate.storage.tables import memories, teams, users
from loregate.storage.view import View

Status = Literal["active", "pending", "superseded", "forgotten"]
Origin = Literal["chat", "tool", "mcp", "api", "import"]


class Memory(Struct, frozen=True):
    id: str
    owner: str
    subject: str
    user_id: str | None
    team_id: str | None
    content: str
    origin: Origin
    created_at: int
    updated_at: int
    status: Status = "active"
    revision: int = 1
    pinned: bool = False
    private: bool = False
    verbatim: bool = False
    speaker: str | None = None
    conversation: str | None = None
    occurred_at: int | None = None
    expires_at: int | None = None
    ended_at: int | None = None
    superseded_by: str | None = None
    fingerprint: int = 0
    key: str | None = None
    scope: str | None = None
    source: str | None = None
    kind: str | None = None
    certainty: str | None = None
    title: str | None = None
    when_to_use: str | None = None
    evidence: str | None = None
    # The database's own, and then two that are joined in.
    seq: int = 0
    user_name: str | None = None
    team_name: str | None = None

    @property
    def shared_with(self) -> str | None:
        shared = not self.private and not self.subject and self.status in ("active", "superseded")
        return self.team_id if shared else None

    @property
    def secondhand(self) -> bool:
        return self.speaker in ("assistant", "tool")

    @property
    def dated(self) -> int:
        return self.created_at if self.occurred_at is None else self.occurred_at


class Standing(Struct, frozen=True, gc=False):
    """Enough of a memory to tell whether it may still be recalled, and whether it has changed."""

    id: str
    owner: str
    status: Status
    pinned: bool
    expires_at: int | None
    fingerprint: int


class Indexed(Struct, frozen=True):
    """What search knows a memory by."""

    terms: bytes
    vector: bytes | None = None
    embedder: str = ""


class Filter(Struct, frozen=True):
    status: Status = "active"
    user_id: str | None = None
    team_id: str | None = None


_m = memories.c
_WRITTEN = Memory.__struct_fields__[:-3]
_SELECT = sa.select(*(_m[name] for name in _WRITTEN), _m.seq, users.c.name, teams.c.name).select_from(
    memories.outerjoin(users, users.c.id == _m.user_id).outerjoin(teams, teams.c.id == _m.team_id)
)
_INSERT = Prepared(sa.insert(memories).returning(_m.seq), [name for name in _m.keys() if name != "seq"])  # noqa: SIM118
_VALUES = sa.bindparam("values", type_=sa.Text, expanding=True)
_EXISTING = Prepared(sa.select(_m.id).where(_m.id.in_(_VALUES)))
_EMBEDDER = sa.bindparam("embedder", type_=sa.Text)
_NOT_EMBEDDED = Prepared(  # unlike !=, this can use the index
    _SELECT.where((_m.embedder < _EMBEDDER) | (_m.embedder > _EMBEDDER)).limit(sa.bindparam("most"))
)


def by_seq(connection: Connection, view: View, seqs: Sequence[int]) -> list[Memory]:
    return _by(connection, view, "seq", seqs)


def by_id(connection: Connection, view: View, ids: Sequence[str]) -> list[Memory]:
    return _by(connection, view, "id", ids)


def by_fingerprint(connection: Connection, view: View, fingerprints: Sequence[int]) -> list[Memory]:
    return _by(connection, view, "fingerprint", fingerprints)


def by_key(connection: Connection, view: View, keys: Sequence[str]) -> list[Memory]:
    return _by(connection, view, "key", keys)


def superseded_by(connection: Connection, view: View, ids: Sequence[str]) -> list[Memory]:
    return _by(connection, view, "superseded_by", ids)


def existing(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Whoever may see them."""
    return {id_ for chunk in sql.chunks(ids) for (id_,) in _EXISTING(connection, values=chunk)}


def standing(connection: Connection, view: View, ids: Sequence[str]) -> list[Standing]:
    query = _lookup(view, "id", brief=True)
    return [Standing(*row) for chunk in sql.chunks(ids) for row in query(connection, values=chunk)]


def page(
    connection: Connection, view: View, wanted: Filter, limit: int, offset: int, before: tuple[int, str] | None
) -> list[Memory]:
    """Newest first."""
    newest = (_m.updated_at.desc(), _m.id.desc())
    chosen = [_m.status == wanted.status, *_filtered(wanted)]
    if before:
        chosen.append(sa.tuple_(_m.updated_at, _m.id) < before)
    if view.teams and not view.everything:
        # Each of these has an index in this order. Their union has none, and would be sorted whole.
        parts = [_m.owner == view.owner, *(_m.shared_with == team for team in view.teams)]
        chosen += sql.equal(memories, subject=view.subject)
        heads = (sa.select(_m.seq).where(part, *chosen).order_by(*newest).limit(offset + limit) for part in parts)
        query = _SELECT.where(_m.seq.in_(sa.union_all(*(head.subquery().select() for head in heads))))
    else:
        query = _SELECT.where(view.condition(), *chosen)
    query = query.order_by(*newest).limit(limit).offset(offset)
    return [Memory(*row) for row in connection.execute(query)]


def insert(connection: Connection, new: Sequence[tuple[Memory, Indexed]]) -> list[Memory]:
    stored = [
        structs.replace(memory, seq=_INSERT(connection, **_row(memory), **structs.asdict(indexed))[0][0])
        for memory, indexed in new
    ]
    _advance(connection, stored)
    return stored


def update(connection: Connection, old: Memory, new: Memory, indexed: Indexed | None = None) -> None:
    values = _row(new) | (structs.asdict(indexed) if indexed else {})
    connection.execute(sa.update(memories).where(_m.seq == old.seq), values)
    _advance(connection, [old, new])


def delete(connection: Connection, doomed: Sequence[Memory]) -> None:
    """Their sources and versions go with them."""
    for chunk in sql.chunks(doomed):
        connection.execute(sa.delete(memories).where(_m.seq.in_([memory.seq for memory in chunk])))
    _advance(connection, doomed)


def after(connection: Connection, view: View, wanted: Filter, seq: int, limit: int) -> list[Memory]:
    """In the order that they were stored, whatever their status."""
    later = sa.select(_m.seq).where(view.condition(), *_filtered(wanted), _m.seq > seq).order_by(_m.seq).limit(limit)
    return [Memory(*row) for row in connection.execute(_SELECT.where(_m.seq.in_(later)).order_by(_m.seq))]


def some_of(connection: Connection, owner: str, subject: str | None, limit: int) -> list[Memory]:
    query = _SELECT.where(*sql.equal(memories, owner=owner, subject=subject)).limit(limit)
    return [Memory(*row) for row in connection.execute(query)]


def unshare(connection: Connection, team_id: str) -> None:
    """Each stays its owner's, whose index knows nothing of teams."""
    connection.execute(sa.update(memories).where(_m.team_id == team_id).values(team_id=None, shared_with=None))
    spaces.drop(connection, team_owner(team_id), None)


def expired(connection: Connection, moment: int, limit: int) -> list[Memory]:
    """Pending and forgotten memories whose time is up."""
    query = _SELECT.where(_m.expires_at < moment, _m.status.in_(["pending", "forgotten"])).limit(limit)
    return [Memory(*row) for row in connection.execute(query)]


def not_embedded_by(connection: Connection, embedder: str, limit: int) -> list[Memory]:
    return [Memory(*row) for row in _NOT_EMBEDDED(connection, embedder=embedder, most=limit)]


def set_indexed(connection: Connection, made: Sequence[tuple[Memory, Indexed]]) -> None:
    """Passes over a memory that has changed since it was read."""
    unchanged = (_m.seq == sa.bindparam("at_seq")) & (_m.revision == sa.bindparam("at_revision"))
    rows = [{"at_seq": memory.seq, "at_revision": memory.revision} | structs.asdict(found) for memory, found in made]
    connection.execute(sa.update(memories).where(unchanged), rows)
    _advance(connection, by_seq(connection, View("", None, everything=True), [memory.seq for memory, _ in made]))


def _filtered(wanted: Filter) -> list[sa.ColumnElement[bool]]:
    return sql.equal(memories, owner=wanted.user_id and user_owner(wanted.user_id), team_id=wanted.team_id)


def _row(memory: Memory) -> dict[str, Any]:
    return dict(zip(_WRITTEN, structs.astuple(memory), strict=False), shared_with=memory.shared_with)


def _by(connection: Connection, view: View, column: str, values: Sequence[Any]) -> list[Memory]:
    query = _lookup(view, column)
    return [Memory(*row) for chunk in sql.chunks(values) for row in query(connection, values=chunk)]


@lru_cache(maxsize=1024)
def _lookup(view: View, column: str, *, brief: bool = False) -> Prepared:
    seen = view.condition()
    if column in ("seq", "id", "superseded_by"):
        seen = sa.case((seen, 1)) == 1  # or SQLite walks all that the owner has, instead of looking the values up
    query = sql.select(memories, Standing) if brief else _SELECT
    return Prepared(query.where(_m[column].in_(sa.bindparam("values", expanding=True)), seen))


def _advance(connection: Connection, written: Iterable[Memory]) -> None:
    touched: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for memory in written:
        touched[memory.owner, memory.subject].append(memory.seq)
        if memory.shared_with:
            touched[team_owner(memory.shared_with), ""].append(memory.seq)
    for (owner, subject), seqs in sorted(touched.items()):
        spaces.advance(connection, owner, subject, seqs)
