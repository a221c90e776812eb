"""Usage summed by the day as it is written, so that a chart costs the same however many rounds there were."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from loregate.stamps import DAY
from loregate.storage import sql
from loregate.storage.tables import usage_totals
from loregate.storage.usage import UsageRow

Dimension = Literal["purpose", "model", "key_id"]


class Total(Struct, frozen=True):
    day: int
    name: str
    requests: int
    tokens: int
    usd: float
    unpriced: int


_GROUP = ("day", "purpose", "model", "key_id")
_SUMS = Total.__struct_fields__[2:]
_t = usage_totals.c
_insert = sql.upsert(usage_totals)
_ADD = _insert.on_conflict_do_update(
    index_elements=_GROUP, set_={name: _t[name] + _insert.excluded[name] for name in _SUMS}
)


def add(connection: Connection, rows: Sequence[UsageRow]) -> None:
    groups: defaultdict[tuple[int, str, str, str], list[UsageRow]] = defaultdict(list)
    for row in rows:
        groups[row.created_at // DAY, row.purpose, row.model, row.key_id or ""].append(row)
    if groups:
        connection.execute(_ADD, [dict(zip(_GROUP, by, strict=True)) | _sums(groups[by]) for by in sorted(groups)])


def by_day(connection: Connection, dimension: Dimension, first_day: int) -> list[Total]:
    sums = (sa.cast(sa.func.sum(_t[name]), _t[name].type) for name in _SUMS)  # PostgreSQL sums integers as decimals
    query = sa.select(_t.day, _t[dimension], *sums).where(_t.day >= first_day).group_by(_t.day, _t[dimension])
    return [Total(*row) for row in connection.execute(query)]


def sweep(connection: Connection, before: int) -> None:
    connection.execute(sa.delete(usage_totals).where(_t.day < before // DAY))


def _sums(rows: Sequence[UsageRow]) -> dict[str, float]:
    tokens = [row.input_tokens + row.output_tokens for row in rows]
    return {
        "requests": len(rows),
        "tokens": sum(tokens),
        "usd": sum(row.cost_usd or 0.0 for row in rows),
        "unpriced": sum(row.cost_usd is None and used > 0 for row, used in zip(rows, tokens, strict=True)),
    }
