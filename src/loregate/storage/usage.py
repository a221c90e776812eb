"""Usage rows, logged prompts, and spend by the day."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.storage import sql
from loregate.storage.prepared import Prepared
from loregate.storage.tables import prompts, spend, usage


class UsageRow(Struct, frozen=True, gc=False):
    created_at: int
    request_id: str
    purpose: str
    key_id: str | None
    user_id: str | None
    team_id: str | None
    model: str
    requested_model: str
    status: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    estimated: bool
    duration_ms: int
    memory_ids: str
    stored_as: str | None


class Prompt(Struct, frozen=True):
    request_id: str
    created_at: int
    owner: str
    subject: str
    request: str
    reply: str


_ADD = sql.inserter(usage, UsageRow)
_spend = sql.upsert(spend)
_ADD_SPEND = _spend.on_conflict_do_update(
    index_elements=["holder", "day"], set_={"usd": spend.c.usd + _spend.excluded.usd}
)
_SPENT = Prepared(
    sa.select(sa.func.sum(spend.c.usd)).where(
        spend.c.holder == sa.bindparam("holder"), spend.c.day >= sa.bindparam("first")
    )
)


def add(connection: Connection, rows: Sequence[UsageRow], logged: Sequence[Prompt]) -> None:
    _ADD.insert(connection, map(structs.astuple, rows))
    if logged:
        connection.execute(sa.insert(prompts), [structs.asdict(prompt) for prompt in logged])


def add_spend(connection: Connection, amounts: Mapping[tuple[str, int], float]) -> None:
    if amounts:
        rows = [{"holder": holder, "day": day, "usd": usd} for (holder, day), usd in sorted(amounts.items())]
        connection.execute(_ADD_SPEND, rows)


def spent(connection: Connection, holder: str, first_day: int) -> float:
    return float(_SPENT(connection, holder=holder, first=first_day)[0][0] or 0)


def forget_spend(connection: Connection, holder: str) -> None:
    connection.execute(sa.delete(spend).where(spend.c.holder == holder))


def page(connection: Connection, limit: int, offset: int, **wanted: str | None) -> list[UsageRow]:
    query = sql.select(usage, UsageRow).where(*sql.equal(usage, **wanted))
    query = query.order_by(usage.c.created_at.desc()).limit(limit).offset(offset)
    return sql.every(connection, UsageRow, query)


def stored_as(connection: Connection, response_id: str) -> list[UsageRow]:
    return sql.every(connection, UsageRow, sql.select(usage, UsageRow).where(usage.c.stored_as == response_id))


def prompts_of(connection: Connection, request_id: str) -> list[Prompt]:
    return sql.every(connection, Prompt, sql.select(prompts, Prompt).where(prompts.c.request_id == request_id))


def delete_prompts(connection: Connection, owner: str, subject: str | None) -> None:
    connection.execute(sa.delete(prompts).where(*sql.equal(prompts, owner=owner, subject=subject)))


def sweep(connection: Connection, rows_before: int, prompts_before: int) -> None:
    connection.execute(sa.delete(usage).where(usage.c.created_at < rows_before))
    connection.execute(sa.delete(prompts).where(prompts.c.created_at < prompts_before))
