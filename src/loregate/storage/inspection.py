"""Looks at a database without changing it."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from loregate.config import Config
from loregate.errors import StartupError
from loregate.storage.tables import memories

_VERSIONS = Path(__file__).parent / "migrations" / "versions"


def sqlite_file(config: Config) -> Path | None:
    """None for another kind of database."""
    if not config.database_url:
        return config.data_dir / "loregate.db"
    try:
        url = sa.make_url(config.database_url.get_secret_value())
    except sa.exc.ArgumentError:
        raise StartupError("database_url: expected a URL, such as sqlite:///FILE") from None
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def revision(connection: Connection) -> str | None:
    """None where loregate has stored nothing."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))


def latest_revision() -> str:
    return max(path.name.partition("_")[0] for path in _VERSIONS.glob("[0-9]*.py"))


def damage(connection: Connection) -> str | None:
    """The first fault in an SQLite file, if it has any."""
    try:
        verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    except sa.exc.DatabaseError as error:
        return str(error.orig)
    return None if verdict == "ok" else verdict


def memory_count(connection: Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(memories)).scalar_one()
