"""PostgreSQL and Redis servers of a test's own, each on a free loopback port and in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import psycopg
import pytest
import redis

from tests.support.gateway import free_port
from tests.support.waiting import PATIENCE_S, eventually


def program(name: str) -> Path:
    """Skips the test where it is missing. Debian keeps PostgreSQL's server off the PATH."""
    folders = [os.environ["PATH"], *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)]
    if not (found := shutil.which(name, path=os.pathsep.join(folders))):
        pytest.skip(f"{name} is not installed")
    return Path(found)


class Service(ABC):
    """`with Service() as running`. It keeps its port and its folder over a restart."""

    name: ClassVar[str]
    _stop_signal: ClassVar[signal.Signals]

    def __init__(self) -> None:
        self.program = program(self.name)
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"loregate-{self.name}-"))  # pytest's are closed to other users
        self.process: subprocess.Popen | None = None
        self._log = self.folder / "output.log"
        self._options: dict[str, Any] = {"cwd": self.folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> Self:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen([self.program, *self._arguments()], stdout=log, stderr=log, **self._options)
        eventually(self._is_ready, f"{self.name} to be ready")
        return self

    def stop(self) -> None:
        """Without waiting for clients to leave."""
        if self.process:
            self.process.send_signal(self._stop_signal)
            self.process.wait(PATIENCE_S)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, f"{self.name} exited:\n{self._log.read_text()}"
        try:
            self._greet()
        except psycopg.OperationalError, redis.ConnectionError:
            return False
        return True

    @abstractmethod
    def _arguments(self) -> list[str]: ...

    @abstractmethod
    def _greet(self) -> None: ...


class Postgres(Service):
    name, _stop_signal = "postgres", signal.SIGINT

    def __init__(self) -> None:
        super().__init__()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "postgres")
            self._options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        self._server = f"postgresql://loregate@127.0.0.1:{self.port}"
        # Hosted databases sort by language, unlike SQLite, and so does this one.
        initdb = [self.program.resolve().with_name("initdb"), "--pgdata=data", "--username=loregate", "--auth=trust"]
        initdb += ["--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)

    def _arguments(self) -> list[str]:
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=200"]
        return ["-D", "data", "-p", str(self.port), *(f"--{each}" for each in settings)]

    def _greet(self) -> None:
        psycopg.connect(f"{self._server}/postgres").close()

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"


class Redis(Service):
    """It saves nothing, so it is empty after a restart."""

    name, _stop_signal = "redis-server", signal.SIGTERM

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def _arguments(self) -> list[str]:
        return ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _greet(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.ping()
