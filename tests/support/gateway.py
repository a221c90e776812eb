"""The gateway under test: a real `loregate serve` process that sees nothing of the developer's environment."""

import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx2
from huggingface_hub.constants import HF_HUB_CACHE

from tests.support import tables
from tests.support.caller import Caller, ok
from tests.support.conversation import http_client
from tests.support.provider import Provider
from tests.support.waiting import PATIENCE_S, eventually
from tests.support.wire.base import Json

ADMIN_KEY = "made-up-admin-key-0123456789abcdef"
PROVIDER_KEY = "made-up-provider-key"
EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
SETTINGS = "/memory/v2/settings"
PRICED = {"priced": {"targets": ["mock/costly"], "input_price": 1000, "output_price": 2000}}
ROUND_USD = 0.025  # a reply with the default usage, at those prices


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def config_for(provider: Provider, **overrides: Any) -> Json:
    """The provider as "mock", prompt extraction, and a recall deadline that a busy machine will not miss."""
    memory = {"extraction_delay_ms": 0, "extraction_retry_ms": 10, "recall_timeout_ms": 10_000}
    return merged({"providers": {"mock": provider.config()}, "memory": memory}, overrides)


def merged(base: Json, changes: Json) -> Json:
    nested = {key: merged(base[key], changes[key]) for key in changes if isinstance(base.get(key), dict)}
    return base | changes | nested


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Gateway:
    """`config`, `env`, `arguments` and `database_url` are read at each start, so a test may change them."""

    new_database: ClassVar[Callable[[], str] | None] = None  # set under --database=postgresql

    def __init__(
        self,
        folder: Path,
        config: Json | None = None,
        *,
        memory: bool = True,
        env: dict[str, str | None] | None = None,  # None takes a variable away
        arguments: Sequence[str] = (),
        python_arguments: Sequence[str] = ("-m", "loregate"),
        port: int | None = None,
        database_url: str | None = None,
    ) -> None:
        self.folder, self.config, self.env = folder, config, env or {}
        self.arguments = [*arguments, *(["--memory"] if memory else [])]
        self.data_dir = folder / "data"
        if not database_url and self.new_database and "database_url" not in (config or {}):
            database_url = self.new_database()
        self.database_url = database_url
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = http_client(base_url=self.url)  # carries no key
        self.admin = Caller(self.url, ADMIN_KEY, "admin")
        self.callers: list[Caller] = []
        self.process: subprocess.Popen | None = None
        self._python_arguments = python_arguments
        self._log = folder / "output.log"
        self._original_settings: Json | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def environment(self) -> dict[str, str]:
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder / "home"),
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "LOREGATE_ADMIN_KEY": ADMIN_KEY,
            "LOREGATE_DATABASE_URL": self.database_url,
            "PROVIDER_KEY": PROVIDER_KEY,
        } | self.env
        return {name: value for name, value in variables.items() if value is not None}

    def launch(self) -> subprocess.Popen:
        """Start the process without waiting for it."""
        home = self.folder / "home"
        home.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, *self._python_arguments, "serve", "--port", str(self.port)]
        command += ["--data-dir", str(self.data_dir), *self.arguments]
        if self.config is not None:
            file = self.folder / "loregate.toml"
            file.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in self.config.items()))
            command += ["--config", str(file)]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o022,
                process_group=0,
            )
        return self.process

    def start(self) -> Self:
        self.launch()
        eventually(self._is_ready, "the gateway to be ready", timeout_s=2 * PATIENCE_S)
        return self

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, f"the gateway exited:\n{self.output}"
        try:
            return self.http.get("/health/ready").status_code == 200
        except httpx2.TransportError:
            return False

    def stop(self) -> int:
        """Shut down gracefully, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self) -> None:
        """Its workers too."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def refuses_connections(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0

    def restart(self) -> None:
        self.stop()
        self.start()

    @property
    def output(self) -> str:
        """All that every run so far wrote to stdout and stderr."""
        return self._log.read_text(errors="replace")

    def files_holding(self, text: str) -> list[str]:
        """On PostgreSQL, tables too: its files keep deleted rows until it vacuums."""
        files = [file for file in self.data_dir.rglob("*") if file.is_file()]
        found = [file.name for file in files if text.encode() in file.read_bytes()]
        return found + (tables.holding(self.database_url, text) if self.database_url else [])

    def sql(self, statement: str, **parameters: Any) -> list[Any]:
        return tables.execute(self.database_url or f"sqlite:///{self.data_dir}/loregate.db", statement, **parameters)

    def new_user(self, name: str | None = None, **key_fields: Any) -> Caller:
        user_id = f"user-{uuid.uuid4().hex[:12]}"
        ok(self.admin.http.post("/admin/users", json={"id": user_id} | ({"name": name} if name else {})))
        return self.new_key(user_id=user_id, **key_fields)

    def new_key(self, **fields: Any) -> Caller:
        """Without `user_id`, a service key."""
        made = ok(self.admin.http.post("/admin/keys", json=fields))
        self.callers.append(Caller(self.url, made["key"], fields.get("user_id"), made["id"]))
        return self.callers[-1]

    def new_team(self, **fields: Any) -> str:
        return ok(self.admin.http.post("/admin/teams", json={"id": f"team-{uuid.uuid4().hex[:12]}", **fields}))["id"]

    def set_member(self, team_id: str, user_id: str, **fields: Any) -> None:
        ok(self.admin.http.put(f"/admin/teams/{team_id}/members/{user_id}", json=fields))

    def new_member(self, team_id: str, name: str | None = None, **membership: Any) -> Caller:
        """A new user, with a key of the team."""
        member = self.new_user(name, team_id=team_id)
        self.set_member(team_id, member.id, **membership)
        return member

    def usage(self, **query: Any) -> list[Json]:
        return ok(self.admin.http.get("/admin/usage", params=query))["rounds"]

    def rounds(self, count: int, **query: Any) -> list[Json]:
        """The usage rows, once there are this many: a round may be accounted after its client has the reply."""
        return eventually(lambda: len(rows := self.usage(**query)) >= count and rows, f"{count} usage rows")

    def settings(self) -> Json:
        return ok(self.admin.http.get(SETTINGS))

    def change_settings(self, **changes: Any) -> None:
        """Change some of the administrator's settings, until `reset`."""
        current = self.settings()
        self._original_settings = self._original_settings or current
        ok(self.admin.http.put(SETTINGS, json=merged(current, changes)))

    def reset(self) -> None:
        """Leave nothing of one test to disturb the next: no waiting jobs and no changed settings."""
        callers, self.callers = self.callers, []
        if self._original_settings:
            ok(self.admin.http.put(SETTINGS, json=self._original_settings))
            self._original_settings = None
        for caller in callers:
            if caller.http.get("/memory/v2/jobs").json().get("pending"):  # a revoked key has no answer
                caller.drain()
