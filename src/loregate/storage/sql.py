"""The few statements that SQLAlchemy spells for each database apart, and rows as records."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects import sqlite

T = TypeVar("T")

_MOST_PARAMETERS = 5000


def upsert(table: sa.Table) -> sqlite.Insert:
    """An INSERT that can take `on_conflict_do_nothing` or `on_conflict_do_update`."""
    return sqlite.insert(table)


def select(table: sa.Table, record: type[Struct]) -> sa.Select[*tuple[Any, ...]]:
    """The columns that `record` has fields for, in its order, so that `record(*row)` builds one."""
    return sa.select(*(table.c[name] for name in record.__struct_fields__))


def chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces that are short enough for one IN list."""
    return (values[start : start + _MOST_PARAMETERS] for start in range(0, len(values), _MOST_PARAMETERS))
