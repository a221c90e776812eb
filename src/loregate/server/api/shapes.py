"""What the APIs' requests and answers have in common."""

from typing import Annotated, Any

from fastapi import Response
from msgspec import Struct, structs
from pydantic import BaseModel, Field

from loregate.protocols.body import encode
from loregate.stamps import to_datetime

Offset = Annotated[int, Field(ge=0, le=10_000_000)]


class Page(BaseModel):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    offset: Offset = 0


def plain(record: Struct) -> dict[str, Any]:
    """A stored record's fields, with its times as datetimes."""
    fields = structs.asdict(record)
    fields.pop("vouched", None)  # a key's secret, though sealed
    times = (name for name, value in fields.items() if f"_{name}".endswith("_at") and value is not None)
    return fields | {name: to_datetime(fields[name]) for name in times}


def as_json(value: Any) -> Response:
    return Response(encode(value), media_type="application/json")
