"""Summaries of the older turns of long conversations."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.tables import summaries


class Summary(Struct, frozen=True):
    history: bytes
    owner: str
    subject: str
    used_at: int
    sealed: bytes


_s = summaries.c
_FIND = sql.select(summaries, Summary).where(_s.history.in_(sa.bindparam("histories", expanding=True)))


def find(connection: Connection, histories: Sequence[bytes]) -> dict[bytes, Summary]:
    rows = (row for chunk in sql.chunks(histories) for row in connection.execute(_FIND, {"histories": chunk}))
    return {row[0]: Summary(*row) for row in rows}


def add(connection: Connection, summary: Summary) -> None:
    connection.execute(sql.upsert(summaries).on_conflict_do_nothing(), structs.asdict(summary))


def touch(connection: Connection, history: bytes, moment: int) -> None:
    connection.execute(sa.update(summaries).where(_s.history == history).values(used_at=moment))


def delete_all(connection: Connection, owner: str, subject: str | None) -> None:
    connection.execute(sa.delete(summaries).where(*sql.equal(summaries, owner=owner, subject=subject)))


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(summaries).where(_s.used_at < before))
