"""A copy of an SQLite database as it was at one moment, taken while others write to it."""

import os
import tempfile
from pathlib import Path

import sqlalchemy as sa

from loregate.errors import Conflict, Unavailable
from loregate.storage.database import Database

_BESIDE = ("-wal", "-shm")


def write(database: Database, target: Path) -> None:
    """`target` appears whole or not at all, and only its owner can read it."""
    source = Path(str(database.engine.url.database)).resolve()
    if str(target.resolve()) in (f"{source}{suffix}" for suffix in ("", *_BESIDE)):
        raise Conflict(f"{target} is the database itself. Name another file.")
    if any(Path(f"{target}{suffix}").exists() for suffix in _BESIDE):
        raise Conflict(f"{target} has a write-ahead log beside it, which would corrupt the copy. Name another file.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".loregate-") as folder:
        copy = Path(folder) / "backup.db"
        copy.touch(mode=0o600)
        try:
            # One read transaction. SQLite's page-by-page backup would start again at each write by a gateway.
            with database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(copy.resolve()),))
        except sa.exc.DatabaseError as error:
            raise Unavailable(f"The backup failed: {error.orig}") from error
        with copy.open("r+b") as written:
            os.fsync(written)
        copy.replace(target)
