"""The one row that says which installation this is, and holds the administrator's memory settings."""

import os

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from loregate.stamps import new_id
from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import installation


class Installation(Struct, frozen=True):
    id: str
    secret: bytes
    generation: int
    memory_settings: str | None


_SELECT = Prepared(sql.select(installation, Installation))


def create(connection: Connection) -> bool:
    """False where it exists already."""
    if _SELECT(connection):
        return False
    connection.execute(sa.insert(installation).values(id=new_id("loregate"), secret=os.urandom(32), generation=0))
    return True


def get(connection: Connection) -> Installation:
    return Installation(*_SELECT(connection)[0])


def raise_generation(connection: Connection) -> None:
    connection.execute(sa.update(installation).values(generation=installation.c.generation + 1))


def set_memory_settings(connection: Connection, settings: str) -> None:
    connection.execute(sa.update(installation).values(memory_settings=settings))
