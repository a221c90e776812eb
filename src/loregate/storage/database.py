"""The database, its transactions, and the threads that keep them off the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Concatenate

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.config import Config
from loregate.errors import StartupError, Unavailable
from loregate.storage.engines import ENGINES, IN_MEMORY, Engine

READERS = 4
PROBE_INTERVAL_S = 0.5
_LONGEST_SILENCE_S = 2
_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)


class Database:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.engine, self.shared = engine.pool, engine.shared
        self._own = threading.local()
        self._held: list[Connection] = []
        self._readers = ThreadPoolExecutor(READERS, "db-read")
        self._writers = ThreadPoolExecutor(engine.writers, "db-write")
        self._prober = ThreadPoolExecutor(1, "db-probe")
        self._asked_at: float | None = None  # since when probes have had no answer

    @classmethod
    def open(cls, config: Config) -> Database:
        setting = "database_url" if config.database_url else "data_dir"
        try:
            url = sa.URL.create("sqlite", database=str(config.data_dir / "loregate.db"))
            if config.database_url:
                url = IN_MEMORY if config.database_in_memory else sa.make_url(config.database_url.get_secret_value())
            if url.get_backend_name() not in ENGINES:
                raise StartupError("database_url: expected sqlite:///FILE or postgresql://USER@HOST/DATABASE")
            return cls(ENGINES[url.get_backend_name()](url, 2 * READERS))
        except (OSError, ValueError, sa.exc.SQLAlchemyError) as error:
            raise StartupError(f"{setting}: cannot open the database: {_cause(error)}") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each thread keeps a connection: taking one from the pool costs more than most queries."""
        try:
            if not (connection := getattr(self._own, "connection", None)):
                self._held.append(connection := self.engine.connect())
                self._own.connection = connection
            try:
                yield connection
            except BaseException:
                connection.rollback()
                raise
        except sa.exc.SQLAlchemyError as error:
            if not (isinstance(error, _OUTAGES) or getattr(error, "connection_invalidated", False)):
                raise
            raise Unavailable(f"The database cannot be used: {_cause(error)}", code="database_unavailable") from error

    @contextmanager
    def writing(self, scope: str | None = None) -> Iterator[Connection]:
        with self.reading() as connection:
            _reconnecting(connection, self._engine.begin, scope)
            yield connection
            connection.commit()

    def read[**P, T](
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return self.read_on(self._readers, work, *args, **kwargs)

    def read_on[**P, T](
        self,
        threads: ThreadPoolExecutor,
        work: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> asyncio.Future[T]:
        def run() -> T:
            with self.reading() as connection:
                return _reconnecting(connection, work, *args, **kwargs)

        return self._submit(threads, run)

    def write[**P, T](
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Run `work` as one transaction, while no other runs."""
        return self.write_in(None, work, *args, **kwargs)

    def write_in[**P, T](
        self, scope: str | None, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """For work that keeps to one owner's rows, or to one part's: those of other scopes may run beside it."""

        def run() -> T:
            with self.writing(scope) as connection:
                return work(connection, *args, **kwargs)

        return self._submit(self._writers, run)

    async def probe(self) -> None:
        """While a server is silent to this, work is refused at once, or each piece would wait out a timeout."""

        def run() -> None:
            self._asked_at = self._asked_at or time.monotonic()
            with self.reading() as connection:
                _reconnecting(connection, Connection.exec_driver_sql, "SELECT 1")
            self._asked_at = None

        if self.shared:
            await asyncio.get_running_loop().run_in_executor(self._prober, run)

    def _submit[T](self, threads: ThreadPoolExecutor, run: Callable[[], T]) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        if not (asked_at := self._asked_at) or time.monotonic() - asked_at < _LONGEST_SILENCE_S:
            return loop.run_in_executor(threads, run)
        refused: asyncio.Future[T] = loop.create_future()
        refused.set_exception(Unavailable("The database does not answer.", code="database_unavailable"))
        return refused

    async def purge(self) -> None:
        await self.read_on(self._writers, self._engine.purge)

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self._prober.shutdown()
        for connection in self._held:
            connection.close()
        self.engine.dispose()


def _reconnecting[**P, T](
    connection: Connection, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """For work that changes nothing: the server may have restarted since the connection was last used."""
    try:
        return work(connection, *args, **kwargs)
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        return work(connection, *args, **kwargs)


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
