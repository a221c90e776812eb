"""Commands run in this process, on the shared gateway's database or on an installation that no gateway serves."""

import json
from contextlib import closing

import pytest
import structlog
from typer.testing import CliRunner

from loregate.access import bootstrap
from loregate.cli import app
from loregate.config import Config
from loregate.storage import schema
from loregate.storage.database import Database


class Commands:
    def __init__(self, data_dir, config=None, database_url=None):
        self.data_dir, self.config, self.database_url = data_dir, config, database_url

    @classmethod
    def on(cls, gateway):
        return cls(gateway.data_dir, gateway.folder / "loregate.toml", gateway.database_url)

    def run(self, *arguments, answer=None, env=None):
        place = ["--data-dir", self.data_dir, *(["--config", self.config] if self.config else [])]
        words = [str(word) for word in (*arguments, *place)]
        env = {"LOREGATE_DATABASE_URL": self.database_url} | (env or {})
        try:
            return CliRunner().invoke(app, words, input=answer, env=env, catch_exceptions=False)
        finally:
            structlog.reset_defaults()  # it holds the runner's stderr, which is closed now

    def ok(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--json", **options))

    def fails(self, *arguments, status=1, **options):
        result = self.run(*arguments, **options)
        assert result.exit_code == status, result.output
        return result.stderr

    def contents(self, *arguments):
        return sorted(entry["content"] for entry in self.json("memory", "list", *arguments))


@pytest.fixture
def commands():
    return Commands


@pytest.fixture
def live(gateway):
    """Without the provider's key in the environment, as in an administrator's own shell."""
    return Commands.on(gateway)


@pytest.fixture
def install(tmp_path, embedding_model):
    def make(name):
        with closing(Database.open(Config(data_dir=tmp_path / name))) as database:
            schema.upgrade(database)
            with database.writing() as connection:
                bootstrap.prepare(connection, None, memory_on=True)
        return Commands(tmp_path / name)

    return make


@pytest.fixture
def idle(install):
    return install("data")
