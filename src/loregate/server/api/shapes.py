"""What the APIs' requests and answers have in common."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, Field

from loregate.protocols.body import encode

Offset = Annotated[int, Field(ge=0, le=10_000_000)]


class Page(BaseModel):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    offset: Offset = 0


def as_json(value: Any) -> Response:
    return Response(encode(value), media_type="application/json")
