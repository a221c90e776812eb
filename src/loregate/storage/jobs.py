"""The queue of turns that wait for extraction.

A worker leases one conversation's turns at a time, and a space is worked on by one worker at a time, so that each
extraction sees the facts of the last. A lease that is not renewed runs out, and the turns are due again.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.stamps import first_id, made_at, new_id, now
from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import jobs
from loregate.storage.view import View


class Job(Struct, frozen=True):
    turn: str
    owner: str
    subject: str
    key_id: str
    conversation: str
    request_id: str
    model: str
    said_at: int
    user_text: str
    reply_text: str
    due_at: int | None
    attempts: int = 0
    error: str | None = None
    lease: str | None = None


class Backlog(Struct, frozen=True):
    waiting: int
    failed: int
    since: int | None  # when the oldest waiting turn came in


_j = jobs.c
_SELECT = sql.select(jobs, Job)
_ADD = Prepared(sql.upsert(jobs).on_conflict_do_nothing(), Job.__struct_fields__)
_other = jobs.alias("other")
_LEASED_SPACES = sa.select(_other.c.owner, _other.c.subject).where(
    _other.c.lease.is_not(None), _other.c.due_at > sa.bindparam("now")
)
_NEXT = Prepared(
    _SELECT.where(_j.due_at <= sa.bindparam("now"), sa.tuple_(_j.owner, _j.subject).not_in(_LEASED_SPACES))
    .order_by(_j.due_at)
    .limit(1)
)


def add(connection: Connection, job: Job) -> None:
    _ADD(connection, **structs.asdict(job))


def next_due(connection: Connection) -> Job | None:
    return next((Job(*row) for row in _NEXT(connection, now=now())), None)


def claim(connection: Connection, until: int, most_turns: int, most_characters: int) -> list[Job]:
    """Lease the oldest waiting turns of the conversation that is due first."""
    if not (first := next_due(connection)):
        return []
    alike = (_j[name] == getattr(first, name) for name in ("owner", "subject", "conversation", "key_id"))
    waiting = _SELECT.where(*alike, _j.due_at.is_not(None)).order_by(_j.said_at).limit(most_turns)
    lease, batch, size = new_id("lease"), list[Job](), 0
    for job in [Job(*row) for row in connection.execute(waiting)]:
        size += len(job.user_text) + len(job.reply_text)
        # A turn that has failed goes alone, so that it cannot take others down with it.
        if batch and (size > most_characters or job.attempts > 1):
            break
        batch.append(structs.replace(job, lease=lease))
    taken = _j.turn.in_([job.turn for job in batch])
    connection.execute(sa.update(jobs).where(taken).values(lease=lease, due_at=until))
    return batch


def renew(connection: Connection, lease: str, until: int) -> None:
    _set(connection, lease, due_at=until)


def put_back(connection: Connection, lease: str, due_at: int | None, error: str | None, *, counts: bool) -> None:
    """With no `due_at`, the turns have failed for good."""
    _set(connection, lease, lease=None, due_at=due_at, error=error, attempts=_j.attempts + int(counts))


def finish(connection: Connection, lease: str) -> set[str]:
    """Delete the turns that are still under this lease, and name them. Erasure may have taken some."""
    return set(connection.scalars(sa.delete(jobs).where(_j.lease == lease).returning(_j.turn)))


def retry(connection: Connection, view: View) -> int:
    failed = sa.update(jobs).where(*_of(view), _j.due_at.is_(None))
    return connection.execute(failed.values(due_at=now(), attempts=0)).rowcount


def counts(connection: Connection, view: View) -> tuple[int, int]:
    """How many wait, and how many have failed."""
    total, waiting = connection.execute(sa.select(sa.func.count(), sa.func.count(_j.due_at)).where(*_of(view))).one()
    return waiting, total - waiting


def backlog(connection: Connection) -> Backlog:
    oldest = sa.func.min(_j.request_id).filter(_j.due_at.is_not(None))
    total, waiting, first = connection.execute(sa.select(sa.func.count(), sa.func.count(_j.due_at), oldest)).one()
    return Backlog(waiting, total - waiting, made_at(first) if first else None)


def failures(connection: Connection, view: View, limit: int) -> list[Job]:
    query = _SELECT.where(*_of(view), _j.due_at.is_(None)).order_by(_j.said_at.desc()).limit(limit)
    return [Job(*row) for row in connection.execute(query)]


def of_turns(connection: Connection, turns: Sequence[str]) -> list[Job]:
    return [Job(*row) for row in sql.among(connection, _SELECT, _j.turn, turns)]


def delete(connection: Connection, turns: Sequence[str]) -> None:
    for chunk in sql.chunks(turns):
        connection.execute(sa.delete(jobs).where(_j.turn.in_(chunk)))


def delete_all(connection: Connection, owner: str, subject: str | None, begun_before: int | None = None) -> list[str]:
    early = [] if begun_before is None else [_j.request_id < first_id("req", begun_before)]
    return list(connection.scalars(sa.delete(jobs).where(*_of(View(owner, subject)), *early).returning(_j.turn)))


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(jobs).where(_j.due_at.is_(None), _j.request_id < first_id("req", before)))


def _of(view: View) -> list[sa.ColumnElement[bool]]:
    return [_j.owner == view.owner, *([] if view.subject is None else [_j.subject == view.subject])]


def _set(connection: Connection, held: str, /, **values: Any) -> None:
    connection.execute(sa.update(jobs).where(_j.lease == held).values(values))
