"""Spaces, their revisions, and what an index needs to follow them.

Every transaction that writes a memory calls `advance` for each space that the memory is or was in.
"""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from loregate.stamps import now
from loregate.storage import sql
from loregate.storage.accounts import team_owner
from loregate.storage.prepared import Prepared
from loregate.storage.tables import (
    changes,
    conversation_items,
    conversations,
    jobs,
    ledger,
    memories,
    prompts,
    responses,
    spaces,
)
from loregate.storage.view import View


class Space(Struct, frozen=True):
    id: int
    owner: str
    subject: str
    revision: int


_SPACES = sql.select(spaces, Space)
_BY_OWNERS = Prepared(
    _SPACES.where(
        spaces.c.owner.in_(sa.bindparam("owners", expanding=True)), spaces.c.subject == sa.bindparam("subject")
    )
)
_RAISE = Prepared(
    sql.upsert(spaces)
    .values(revision=1)
    .on_conflict_do_update(index_elements=["owner", "subject"], set_={"revision": spaces.c.revision + 1})
    .returning(spaces.c.id, spaces.c.revision),
    ["owner", "subject"],
)
_RECORD = Prepared(sa.insert(changes), changes.c.keys())
_CHANGES = Prepared(
    sa.select(changes.c.seqs).where(
        changes.c.space_id == sa.bindparam("id"),
        changes.c.revision.between(sa.bindparam("first"), sa.bindparam("last")),
    )
)

_m = memories.c
_INDEXED = sa.select(
    _m.seq,
    _m.owner,
    _m.status,
    sa.cast(_m.pinned, sa.Integer),
    sa.cast(_m.verbatim, sa.Integer),
    _m.conversation,
    _m.speaker,
    sa.func.coalesce(_m.occurred_at, _m.created_at),
    sa.func.coalesce(_m.ended_at, 0),
    sa.func.coalesce(_m.expires_at, 0),
    _m.terms,
    sa.case((_m.embedder == sa.bindparam("embedder"), _m.vector)),
)
_OF_OWNER = Prepared(_INDEXED.where(_m.owner == sa.bindparam("owner"), _m.subject == sa.bindparam("subject")))
_OF_TEAM = Prepared(_INDEXED.where(_m.shared_with == sa.bindparam("owner")))
_BY_SEQ = Prepared(
    _INDEXED.add_columns(_m.subject, _m.shared_with).where(_m.seq.in_(sa.bindparam("seqs", expanding=True)))
)


def visible(connection: Connection, view: View) -> list[Space]:
    owners = [view.owner, *map(team_owner, view.teams)]
    if view.everything:
        query = _SPACES.where(~spaces.c.owner.startswith(team_owner("")))
        rows = connection.execute(query if view.subject is None else query.where(spaces.c.subject == view.subject))
    elif view.subject is None:
        rows = connection.execute(_SPACES.where(spaces.c.owner.in_(owners)))
    else:
        return [Space(*row) for row in _BY_OWNERS(connection, owners=owners, subject=view.subject)]
    return [Space(*row) for row in rows]


def existing(connection: Connection, ids: Sequence[int]) -> set[int]:
    return {id_ for (id_,) in sql.among(connection, sa.select(spaces.c.id), spaces.c.id, ids)}


def advance(connection: Connection, owner: str, subject: str, seqs: Sequence[int]) -> None:
    ((space_id, revision),) = _RAISE(connection, owner=owner, subject=subject)
    _RECORD(connection, space_id=space_id, revision=revision, seqs=array("q", seqs).tobytes(), created_at=now())


def changed(connection: Connection, space: Space, since: int) -> list[int] | None:
    """The memories written after revision `since`, or None where that is no longer on record."""
    records = [seqs for (seqs,) in _CHANGES(connection, id=space.id, first=since + 1, last=space.revision)]
    return sorted(set(array("q", b"".join(records)))) if len(records) == space.revision - since else None


def rows(connection: Connection, space: Space, embedder: str) -> list[Any]:
    """Every memory of a space, as the columns of `_INDEXED`."""
    team = space.owner.removeprefix(team_owner(""))
    query = _OF_OWNER if team == space.owner else _OF_TEAM
    return query(connection, owner=team, subject=space.subject, embedder=embedder)


def rows_among(connection: Connection, space: Space, embedder: str, seqs: Sequence[int]) -> Iterator[Any]:
    """Those of `seqs` that are in the space now."""
    for chunk in sql.chunks(seqs):
        for row in _BY_SEQ(connection, seqs=chunk, embedder=embedder):
            if (row[1], row[-2]) == (space.owner, space.subject) or (row[-1] and team_owner(row[-1]) == space.owner):
                yield row[:-2]


def owners_of(connection: Connection, subject: str) -> set[str]:
    """Whoever has anything stored for a subject."""
    tables = (spaces, jobs, ledger, prompts, responses, conversations)
    queries = [sa.select(table.c.owner).where(table.c.subject == subject) for table in tables]
    spoke = sa.select(conversations.c.owner).join(conversation_items).where(conversation_items.c.subject == subject)
    return set(connection.scalars(sa.union(*queries, spoke)))


def drop(connection: Connection, owner: str, subject: str | None) -> None:
    """Of spaces that hold no memory."""
    connection.execute(sa.delete(spaces).where(*sql.equal(spaces, owner=owner, subject=subject)))


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(changes).where(changes.c.created_at < before))
