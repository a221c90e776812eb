from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from loregate.config import Config
from loregate.errors import StartupError
from loregate.storage import schema, tables
from loregate.storage.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database.open(Config(data_dir=tmp_path))) as database:
        schema.upgrade(database)
        yield database


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_from_a_newer_version_is_refused(database):
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(StartupError, match="newer loregate"):
        schema.upgrade(database)
