"""The installation that a command works on."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loregate.cli import terminal
from loregate.errors import StartupError

if TYPE_CHECKING:
    from loregate.app import Graph
    from loregate.config import Config
    from loregate.storage import Connection
    from loregate.storage.accounts import Key
    from loregate.storage.database import Database


@dataclass
class Site:
    config_file: Path | None
    data_dir: Path | None
    as_json: bool

    @cached_property
    def config(self) -> Config:
        from loregate.config import load
        from loregate.logs import configure

        configure("warning")
        return load(self.config_file, {"data_dir": self.data_dir})

    def done(self, words: str, value: Any) -> None:
        if self.as_json:
            terminal.show_json(value)
        else:
            terminal.say(words)

    def require_own_memories(self) -> None:
        if self.config.memory.remote_url:  # or each command would wait for the import
            from loregate.access.hub import require_own_memories

            require_own_memories(self.config.memory)

    @contextmanager
    def database(self, *, any_schema: bool = False) -> Iterator[Database]:
        """Only `serve` makes an installation, and a schema is never changed unasked under a gateway that runs."""
        from loregate.storage import inspection
        from loregate.storage.database import Database

        if self.config.database_in_memory:
            raise StartupError("database_url: the database is in memory, so only the gateway itself can reach it.")
        file = inspection.sqlite_file(self.config)
        absent = StartupError(
            f"There is no loregate database at {file or 'database_url'}. Give the --data-dir or --config that the "
            "gateway runs with. `loregate serve` makes a new installation."
        )
        if file and not (file.is_file() and file.stat().st_size):
            raise absent
        with closing(Database.open(self.config)) as database:
            with database.reading() as connection:
                found, latest = inspection.revision(connection), inspection.latest_revision()
            if not found:
                raise absent
            if found != latest and not any_schema:
                advice = "Upgrade loregate." if found > latest else "Run `loregate db upgrade`."
                raise StartupError(f"The database has schema {found}, and this loregate works on {latest}. {advice}")
            yield database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.database() as database, database.reading() as connection:
            yield connection

    @contextmanager
    def changing(self) -> Iterator[tuple[Connection, Key]]:
        """One administrative transaction, and whom to audit it as. It needs no key, and may leave none."""
        from loregate.access.command_line import OPERATOR
        from loregate.stamps import now
        from loregate.storage import accounts, installation

        with self.database() as database, database.writing() as connection:
            installation.raise_generation(connection)
            yield connection, OPERATOR
            locked_out = not accounts.has_admin_key(connection, now())
        if locked_out:
            terminal.note("No admin key works now. `loregate keys create --admin --user USER` makes one.")

    @asynccontextmanager
    async def graph(self, *, embeds: bool = False, calls_models: bool = False) -> AsyncIterator[Graph]:
        """The gateway's services. Providers are left out unless needed, so that their keys need not be set."""
        from loregate.access.meter import FLUSH_INTERVAL_S
        from loregate.app import built
        from loregate.config import ToolsConfig
        from loregate.gateway.background import every, running

        with self.database():
            config = self.config.model_copy(update={"tools": ToolsConfig()})
        model, embeds = config.memory.embedding_model, embeds and config.memory.enabled
        if not calls_models and not (embeds and (model in config.models or model.split("/")[0] in config.providers)):
            memory = config.memory.model_copy(update={"extraction_model": None})
            config = config.model_copy(update={"providers": {}, "models": {}, "memory": memory})
        # What a long command spends counts against budgets as it goes.
        async with built(config, os.environ) as graph, running(every(FLUSH_INTERVAL_S, graph.meter.flush)):
            if embeds:
                await graph.embedder.load()
            yield graph
