"""Looks into a database of either kind, from outside the gateway."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa


@contextmanager
def connected(url: str) -> Iterator[sa.Connection]:
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def execute(url: str, statement: str, **parameters: Any) -> list[sa.Row]:
    with connected(url) as connection:
        result = connection.execute(sa.text(statement), parameters)
        return list(result) if result.returns_rows else []


def dump(url: str) -> dict[str, list[dict[str, Any]]]:
    """Every table's rows, in an order that does not depend on the database."""
    with connected(url) as connection:
        (found := sa.MetaData()).reflect(connection)
        return {
            name: sorted(map(dict, connection.execute(table.select()).mappings()), key=repr)
            for name, table in found.tables.items()
        }


def holding(url: str, text: str) -> list[str]:
    """The PostgreSQL tables with this text in a row. A row as text has its binary columns in hexadecimal."""
    with connected(url) as connection:
        query = " UNION ".join(
            f"SELECT '{name}' FROM {name} t WHERE strpos(t::text, :text) > 0 OR strpos(t::text, :hex) > 0"
            for name in sa.inspect(connection).get_table_names()
        )
        return list(connection.scalars(sa.text(query), {"text": text, "hex": text.encode().hex()}))
