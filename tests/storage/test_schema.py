"""Migrations, on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from loregate.config import Config
from loregate.storage import inspection, schema, tables
from loregate.storage.database import Database
from tests.support.tables import execute
from tests.support.waiting import PATIENCE_S


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/loregate.db"
    return request.getfixturevalue("postgres").new_database()


def opened(url):
    return closing(Database.open(Config(database_url=url)))


def test_the_migrations_make_the_tables_that_the_code_expects(url):
    with opened(url) as database:
        schema.upgrade(database)
        with database.reading() as connection:
            assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_upgrades_at_the_same_moment_all_succeed(url):
    together = threading.Barrier(4)

    def upgrade(_):
        together.wait()
        with opened(url) as database:
            return schema.upgrade(database)

    with ThreadPoolExecutor(together.parties) as pool:
        assert set(pool.map(upgrade, range(together.parties))) == {inspection.latest_revision()}
    assert execute(url, "SELECT version_num FROM alembic_version") == [(inspection.latest_revision(),)]


def test_a_database_from_a_newer_version_is_refused(url, own_gateway):
    with opened(url) as database:
        schema.upgrade(database)
    execute(url, "UPDATE alembic_version SET version_num = '9999'")
    gateway = own_gateway(database_url=url)

    assert gateway.launch().wait(PATIENCE_S) == 1
    assert "9999, from a newer loregate" in gateway.output and "Traceback" not in gateway.output
    assert execute(url, "SELECT id FROM installation") == []


@pytest.mark.slow
def test_replicas_that_start_together_make_one_installation(url, own_gateway):
    replicas = [own_gateway(database_url=url) for _ in range(3)]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda replica: replica.start(), replicas))

    output = "".join(replica.output for replica in replicas)
    assert (output.count("Personal key:"), output.count("Traceback")) == (1, 0)
    assert execute(url, "SELECT count(*) FROM installation") == [(1,)]
    user = replicas[0].new_user()
    for replica in replicas:
        assert user.id in replica.admin.http.get("/admin/users").text
