"""The audit log. It names memories and never quotes them."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Connection

from loregate.stamps import now
from loregate.storage import sql
from loregate.storage.accounts import Key
from loregate.storage.tables import audit


class Event(Struct, frozen=True):
    at: int
    key_id: str
    user_id: str | None
    action: str
    target: str
    details: dict[str, Any]


def record(connection: Connection, by: Key, action: str, target: str, /, **details: Any) -> None:
    connection.execute(sa.insert(audit), structs.asdict(Event(now(), by.id, by.user_id, action, target, details)))


def page(connection: Connection, limit: int, offset: int) -> list[Event]:
    return sql.every(
        connection, Event, sql.select(audit, Event).order_by(audit.c.id.desc()).limit(limit).offset(offset)
    )
