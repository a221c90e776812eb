"""Moves an installation to another database, whole."""

import sqlalchemy as sa

from loregate.errors import Conflict
from loregate.storage import schema
from loregate.storage.database import Database
from loregate.storage.tables import flights, installation, leases, metadata

_BATCH = 1000


def copy(source: Database, target: Database) -> dict[str, int]:
    """One transaction on each side: the source cannot change meanwhile, and the target gets all or nothing."""
    schema.upgrade(target)
    counts = {}
    with source.writing() as old, target.writing() as new:
        if new.execute(sa.select(installation.c.id)).first():
            raise Conflict("The target database holds an installation already. Give an empty one.")
        for table in (each for each in metadata.sorted_tables if each not in (flights, leases)):
            counts[table.name] = 0
            for rows in old.execute(sa.select(table)).mappings().partitions(_BATCH):
                new.execute(sa.insert(table), [dict(row) for row in rows])
                counts[table.name] += len(rows)
            if (serial := table.autoincrement_column) is not None and new.dialect.name == "postgresql":
                counter = sa.func.pg_get_serial_sequence(table.name, serial.name)
                new.execute(sa.select(sa.func.setval(counter, sa.func.max(serial))))
    return counts
