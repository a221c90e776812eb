"""`/v1/models`, in a shape that OpenAI's and Anthropic's clients both read."""

from typing import Any

from fastapi import APIRouter, Request

from loregate.errors import LoopDetected
from loregate.server.api.context import Caller, Using
from loregate.stamps import to_datetime

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
async def list_models(request: Request, services: Using, key: Caller) -> dict[str, Any]:
    via = request.headers.get("via")
    if via and services.rounds.via in via:
        raise LoopDetected
    offered = await services.listing.names(services.rounds.headers({"via": via} if via else {}))
    names = [name for name in offered if services.rounds.allows(key, name)]
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"object": "list", "data": list(map(_model, names)), "has_more": False, "first_id": first, "last_id": last}


@router.get("/{name:path}")
async def read_model(name: str, services: Using, key: Caller) -> dict[str, Any]:
    services.rounds.targets(key, name)
    return _model(name)


def _model(name: str) -> dict[str, Any]:
    openai = {"id": name, "object": "model", "created": 0, "owned_by": "loregate"}
    return openai | {"type": "model", "display_name": name, "created_at": to_datetime(0)}
