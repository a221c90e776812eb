"""What differs between SQLite and PostgreSQL. The queries do not."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.logs import log

_SQLITE_PRAGMAS = """
    PRAGMA busy_timeout = 30000;
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""
# This file system lets a process's connections share one database.
IN_MEMORY = sa.make_url("sqlite:///file:/loregate?vfs=memdb&uri=true")
_POSTGRES_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "10",
    "application_name": "loregate",
}


class Engine(ABC):
    """A connection commits each statement by itself, until `begin`."""

    writers: ClassVar[int]
    shared: ClassVar[bool]  # other machines may be using it

    def __init__(self, url: sa.URL, readers: int, **options: object) -> None:
        self.pool = sa.create_engine(
            url,
            hide_parameters=True,  # an error's text must not quote a memory
            pool_size=readers + self.writers + 1,
            pool_use_lifo=True,
            **options,
        )

    @abstractmethod
    def begin(self, connection: Connection, scope: str | None) -> None:
        """Transactions of one scope run one after another, and one with no scope runs alone."""

    def purge(self, connection: Connection) -> None:  # noqa: B027
        """Take what was deleted out of the files too, where that can be done."""


class Sqlite(Engine):
    writers, shared = 1, False

    def __init__(self, url: sa.URL, readers: int) -> None:
        if url is not IN_MEMORY:  # SQLite gives its -wal and -shm files the mode of the main one
            path = Path(str(url.database))
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        super().__init__(url, readers, connect_args={"isolation_level": None, "cached_statements": 256})
        sa.event.listen(self.pool, "connect", lambda driver, _: driver.executescript(_SQLITE_PRAGMAS))
        with self.pool.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def begin(self, connection: Connection, scope: str | None) -> None:
        # A transaction that took the write lock only at its first write could not wait for it.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def purge(self, connection: Connection) -> None:
        """`secure_delete` has seen to the main file."""
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
            log.warning("a long read keeps deleted text in the write-ahead log until the next checkpoint")


class Postgres(Engine):
    writers, shared = 4, True

    def __init__(self, url: sa.URL, readers: int) -> None:
        url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
        super().__init__(
            url,
            readers,
            connect_args={"autocommit": True},
            use_native_hstore=False,
            paramstyle="format",
            pool_timeout=5,
        )
        self.pool.connect().close()

    def begin(self, connection: Connection, scope: str | None) -> None:
        locks = "pg_advisory_xact_lock(0)"
        if scope is not None:
            number = int.from_bytes(hashlib.sha256(scope.encode()).digest()[:7])
            locks = f"pg_advisory_xact_lock_shared(0), pg_advisory_xact_lock({number})"
        # A replica that freezes, or loses its network, would keep the locks from all the others.
        connection.exec_driver_sql(f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT {locks}")


ENGINES: dict[str, type[Sqlite | Postgres]] = {"sqlite": Sqlite, "postgresql": Postgres, "postgres": Postgres}
