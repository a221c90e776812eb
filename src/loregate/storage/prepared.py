"""Statements that run for every request. SQLAlchemy compiles each once, and the driver then runs it directly.

Going through `Connection.execute` costs several times what SQLite takes for such a statement. And `sqlite3` lets go of
the interpreter's lock at each row and each value, which costs more still when other threads want it. So rows go in by
one statement, and come out as one JSON text where that can hold them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import batched, chain
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.engine import Dialect
from sqlalchemy.sql.compiler import SQLCompiler

_ROWS_AT_ONCE = 32


class _Plan(NamedTuple):
    text: str
    names: Sequence[str]  # of the parameters, in their order
    constants: Mapping[str, Any]
    converters: Sequence[tuple[int, Callable[[Any], Any]]]  # by column
    packed: bool


def padded[T](values: Sequence[T]) -> list[T]:
    """For an IN: the last value again, up to a power of two. Each length is a statement that connections keep."""
    return [*values, *[values[-1]] * ((1 << (len(values) - 1).bit_length()) - len(values))]


class Prepared:
    """Parameters are strings, numbers, bytes and None; or a list of those, which must not be empty, for an IN."""

    def __init__(self, statement: sa.ClauseElement, columns: Sequence[str] | None = None) -> None:
        """`columns` are those that an INSERT is given."""
        self._statement, self._columns = statement, list(columns) if columns else None
        self._plans: dict[tuple[object, ...], _Plan] = {}

    def __call__(self, connection: Connection, **values: Any) -> list[Any]:
        lists = {name: padded(each) for name, each in values.items() if type(each) is list}
        plan, arguments = self._plan(connection.dialect, {name: len(each) for name, each in lists.items()}), []
        for name in plan.names:
            if name in lists:
                arguments += lists[name]
            else:
                arguments.append(values[name] if name in values else plan.constants[name])
        rows = _run(connection, plan.text, arguments)
        if plan.packed:
            rows = msgspec.json.decode(rows[0][0])
        if plan.converters:
            rows = list(map(list, rows))
            for column, convert in plan.converters:
                for row in rows:
                    row[column] = convert(row[column])
        return rows

    def insert(self, connection: Connection, rows: Iterable[Sequence[Any]]) -> None:
        """Each row has the `columns`, which must be in the table's order."""
        plan = self._plan(connection.dialect, {})
        assert plan.names == self._columns
        head, values = plan.text.split(" VALUES ")
        for some in batched(rows, _ROWS_AT_ONCE, strict=False):
            _run(connection, f"{head} VALUES {', '.join([values] * len(some))}", list(chain.from_iterable(some)))

    def _plan(self, dialect: Dialect, sizes: Mapping[str, int]) -> _Plan:
        if not (plan := self._plans.get(key := (dialect.name, *sizes.values()))):
            compiled = self._statement.compile(dialect=dialect, column_keys=self._columns)
            assert isinstance(compiled, SQLCompiler) and compiled.positiontup is not None
            constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            given = dict.fromkeys(compiled.positiontup) | constants | {name: [0] * size for name, size in sizes.items()}
            kinds = [column.type for column in getattr(self._statement, "selected_columns", ())]
            converters = [
                (position, convert)
                for position, kind in enumerate(kinds)
                if isinstance(kind, sa.Boolean | sa.JSON)
                and (convert := kind.dialect_impl(dialect).result_processor(dialect, None))
            ]
            text = compiled.construct_expanded_state(given).statement
            exact = bool(kinds) and all(isinstance(kind, sa.String | sa.Integer | sa.Boolean) for kind in kinds)
            if packed := dialect.name == "sqlite" and exact and "ORDER BY" not in text:
                names = ", ".join(f"c{number}" for number in range(len(kinds)))
                text = f"WITH found({names}) AS ({text}) SELECT json_group_array(json_array({names})) FROM found"
            plan = self._plans[key] = _Plan(text, list(compiled.positiontup), constants, converters, packed)
        return plan


def _run(connection: Connection, text: str, arguments: Sequence[Any]) -> list[Any]:
    dialect, driver = connection.dialect, connection.connection
    try:
        cursor = driver.cursor()
        cursor.execute(text, arguments)
        return list(cursor.fetchall()) if cursor.description else []
    except dialect.loaded_dbapi.Error as error:
        if lost := dialect.is_disconnect(error, driver, None):
            connection.invalidate(error)
        base = dialect.loaded_dbapi.Error
        raise sa.exc.DBAPIError.instance(
            text, None, error, base, connection_invalidated=lost, dialect=dialect
        ) from error
