"""Helpers for statements, and rows as records."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects import postgresql

from loregate.storage.prepared import Prepared, padded

_MOST_PARAMETERS = 4096


def upsert(table: sa.Table) -> postgresql.Insert:
    """An INSERT that can take `on_conflict_do_nothing` or `on_conflict_do_update`. SQLite spells those alike."""
    return postgresql.insert(table)


def select(table: sa.Table, record: type[Struct]) -> sa.Select[*tuple[Any, ...]]:
    """The columns that `record` has fields for, in its order."""
    return sa.select(*(table.c[name] for name in record.__struct_fields__))


def every[T](connection: sa.Connection, record: type[T], query: sa.Executable, **parameters: Any) -> list[T]:
    rows = connection.execute(query, parameters)
    names = list(rows.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in rows.all()]


def first[T](connection: sa.Connection, record: type[T], query: sa.Executable, **parameters: Any) -> T | None:
    return next(iter(every(connection, record, query, **parameters)), None)


def equal(table: sa.Table, **values: Any) -> list[sa.ColumnElement[bool]]:
    """A condition for each value that is not None."""
    return [table.c[name] == value for name, value in values.items() if value is not None]


def chunks[T](values: Sequence[T]) -> Iterator[list[T]]:
    """Padded pieces that are short enough for one IN list."""
    return (padded(values[start : start + _MOST_PARAMETERS]) for start in range(0, len(values), _MOST_PARAMETERS))


def among(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], column: sa.ColumnElement[Any], values: Sequence[Any]
) -> list[sa.Row[*tuple[Any, ...]]]:
    """The rows whose `column` has one of any number of values. An order holds only among those of one value."""
    return [row for chunk in chunks(values) for row in connection.execute(query.where(column.in_(chunk)))]


def inserter(table: sa.Table, record: type[Struct]) -> Prepared:
    return Prepared(sa.insert(table).inline(), record.__struct_fields__)  # or it would return its key
