"""Helpers for statements, and rows as records."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.dialects import postgresql

T = TypeVar("T")

_MOST_PARAMETERS = 5000


def upsert(table: sa.Table) -> postgresql.Insert:
    """An INSERT that can take `on_conflict_do_nothing` or `on_conflict_do_update`. SQLite spells those alike."""
    return postgresql.insert(table)


def select(table: sa.Table, record: type[Struct]) -> sa.Select[*tuple[Any, ...]]:
    """The columns that `record` has fields for, in its order."""
    return sa.select(*(table.c[name] for name in record.__struct_fields__))


def every(connection: sa.Connection, record: type[T], query: sa.Executable, **parameters: Any) -> list[T]:
    rows = connection.execute(query, parameters)
    names = list(rows.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in rows.all()]


def first(connection: sa.Connection, record: type[T], query: sa.Executable, **parameters: Any) -> T | None:
    return next(iter(every(connection, record, query, **parameters)), None)


def equal(table: sa.Table, **values: Any) -> list[sa.ColumnElement[bool]]:
    """A condition for each value that is not None."""
    return [table.c[name] == value for name, value in values.items() if value is not None]


def chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces that are short enough for one IN list."""
    return (values[start : start + _MOST_PARAMETERS] for start in range(0, len(values), _MOST_PARAMETERS))


def insert_plain(connection: sa.Connection, table: sa.Table, records: Sequence[Struct]) -> None:
    """Records of strings and numbers alone go straight to the driver, which costs less than `execute`."""
    if records:
        names, mark = records[0].__struct_fields__, "?" if connection.dialect.paramstyle == "qmark" else "%s"
        statement = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join([mark] * len(names))})"
        connection.exec_driver_sql(statement, list(map(structs.astuple, records)))
