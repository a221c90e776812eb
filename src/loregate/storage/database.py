"""The database, its transactions, and the threads that keep them off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.config import Config
from loregate.errors import StartupError, Unavailable
from loregate.logs import log

P = ParamSpec("P")
T = TypeVar("T")

READERS = 4

_SQLITE_PRAGMAS = """
    PRAGMA busy_timeout = 30000;
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.engine = sa.create_engine(
            url,
            hide_parameters=True,  # an error's text must not quote a memory
            pool_size=2 * READERS + 2,
            pool_use_lifo=True,
            connect_args={"isolation_level": None},
        )
        sa.event.listen(self.engine, "connect", lambda driver, _: driver.executescript(_SQLITE_PRAGMAS))
        self._readers = ThreadPoolExecutor(READERS, "db-read")
        self._writers = ThreadPoolExecutor(1, "db-write")

    @classmethod
    def open(cls, config: Config) -> "Database":
        setting = "database_url" if config.database_url else "data_dir"
        try:
            url = sa.URL.create("sqlite", database=str(config.data_dir / "loregate.db"))
            if config.database_url:
                url = sa.make_url(config.database_url.get_secret_value())
            if url.get_backend_name() != "sqlite":
                raise StartupError("database_url: expected sqlite:///FILE")
            if config.database_in_memory:  # this file system lets a process's connections share one database
                url = sa.make_url("sqlite:///file:/loregate?vfs=memdb&uri=true")
            else:  # SQLite gives its -wal and -shm files the mode of the main one
                path = Path(str(url.database))
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():
                    path.touch(mode=0o600)
            database = cls(url)
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        except (OSError, sa.exc.SQLAlchemyError) as error:
            raise StartupError(f"{setting}: cannot open the database: {getattr(error, 'orig', error)}") from error
        return database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with _reported(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with _reported(), self.engine.begin() as connection:
            # A transaction that took the write lock only at its first write could not wait for it.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        return self.submit(self._readers, self.reading, work, *args, **kwargs)

    def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Run `work` as one transaction."""
        return self.submit(self._writers, self.writing, work, *args, **kwargs)

    def submit(
        self,
        threads: ThreadPoolExecutor,
        connect: Callable[[], Any],
        work: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> "asyncio.Future[T]":
        def run() -> T:
            with connect() as connection:
                return work(connection, *args, **kwargs)

        return asyncio.get_running_loop().run_in_executor(threads, run)

    async def purge(self) -> None:
        """Take what was deleted out of the write-ahead log too; `secure_delete` has seen to the main file."""
        await self.submit(self._writers, self.reading, _checkpoint)

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self.engine.dispose()


def _checkpoint(connection: Connection) -> None:
    if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
        log.warning("a long read keeps deleted text in the write-ahead log until the next checkpoint")


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unavailable(f"The database cannot be used: {cause}", code="database_unavailable") from error
