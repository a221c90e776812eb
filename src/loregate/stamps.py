"""Times and ids. A stored time is a whole number of microseconds since 1970, UTC, on every database."""

import os
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, structs

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(stamp: int) -> datetime:
    return _EPOCH + timedelta(microseconds=stamp)


def from_datetime(moment: datetime) -> int:
    """A time without a zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def to_day(stamp: int) -> str:
    return to_datetime(stamp).date().isoformat()


def new_id(prefix: str) -> str:
    """Ids sort by age, which keeps inserts at the end of a database index."""
    return first_id(prefix, now()) + os.urandom(7).hex()


def first_id(prefix: str, moment: int) -> str:
    """It sorts before every id that is made from then on."""
    return f"{prefix}_{moment:013x}"


def made_at(id_: str) -> int:
    """Of an id from `new_id`."""
    return int(id_[-27:-14], 16)


def plain(record: Struct) -> dict[str, Any]:
    """A stored record's fields, with its times as datetimes."""
    fields = structs.asdict(record)
    times = (name for name, value in fields.items() if f"_{name}".endswith("_at") and value is not None)
    return fields | {name: to_datetime(fields[name]) for name in times}
