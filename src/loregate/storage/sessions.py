"""Who is signed in to the dashboard."""

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.accounts import Key
from loregate.storage.tables import keys, sessions


def add(connection: Connection, digest: bytes, key_digest: bytes, expires_at: int) -> None:
    connection.execute(sa.insert(sessions).values(digest=digest, key_digest=key_digest, expires_at=expires_at))


def key_of(connection: Connection, digest: bytes, moment: int) -> Key | None:
    query = sql.select(keys, Key).join(sessions, sessions.c.key_digest == keys.c.digest)
    return sql.first(connection, Key, query.where(sessions.c.digest == digest, sessions.c.expires_at > moment))


def delete(connection: Connection, digest: bytes) -> None:
    connection.execute(sa.delete(sessions).where(sessions.c.digest == digest))


def sweep(connection: Connection, moment: int) -> None:
    connection.execute(sa.delete(sessions).where(sessions.c.expires_at <= moment))
