"""Brings a database to the schema of this version."""

from pathlib import Path

import sqlalchemy as sa

from loregate.errors import StartupError
from loregate.storage.database import Database

_MIGRATIONS = Path(__file__).parent / "migrations"


def upgrade(database: Database) -> str:
    """One transaction, under the write lock: processes that start together migrate once. Gives the revision."""
    known = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
    with database.writing() as connection:
        current = None
        if sa.inspect(connection).has_table("alembic_version"):
            current = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if current and current not in known:
            raise StartupError(
                f"The database has schema {current}, from a newer loregate; this one knows up to {known[-1]}. "
                "Upgrade loregate, or restore a backup."
            )
        if current != known[-1]:
            from alembic import command, config  # slow to import, and seldom needed

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")
    return known[-1]
