"""Brings a database to the schema of this version."""

from pathlib import Path

from loregate.errors import StartupError
from loregate.storage import inspection
from loregate.storage.database import Database

_MIGRATIONS = Path(__file__).parent / "migrations"


def upgrade(database: Database) -> str:
    """One transaction, under the write lock: processes that start together migrate once. Gives the revision."""
    latest = inspection.latest_revision()
    with database.writing() as connection:
        current = inspection.revision(connection)
        if current and current > latest:
            raise StartupError(
                f"The database has schema {current}, from a newer loregate; this one knows up to {latest}. "
                "Upgrade loregate, or restore a backup."
            )
        if current != latest:
            from alembic import command, config  # slow to import, and seldom needed

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")
    return latest
