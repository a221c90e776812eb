"""What a route can ask for: the services, and the caller's key."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer

from loregate.access.administration import Administration, require_admin
from loregate.access.keyring import Keyring
from loregate.access.meter import Meter
from loregate.access.sessions import Sessions
from loregate.config import Config
from loregate.errors import Conflict
from loregate.gateway.erasure import Erasure
from loregate.gateway.hub import HubService
from loregate.gateway.rounds import Rounds
from loregate.gateway.stored.conversations import Conversations
from loregate.gateway.stored.responses import Responses
from loregate.gateway.tool_turns import ToolTurns
from loregate.memory.embedder import Embedder
from loregate.memory.entries import Entries
from loregate.memory.importing import Importer
from loregate.memory.notes import Notes
from loregate.providers.listing import ModelListing
from loregate.server.asgi import presented_key
from loregate.storage.accounts import Key
from loregate.telemetry.metrics import Metrics


@dataclass(frozen=True)
class Services:
    config: Config
    keyring: Keyring
    admin: Administration
    sessions: Sessions
    meter: Meter
    metrics: Metrics
    erasure: Erasure
    notes: Notes
    entries: Entries
    importer: Importer
    embedder: Embedder
    listing: ModelListing
    rounds: Rounds
    tools: ToolTurns
    hub: HubService
    responses: Responses
    conversations: Conversations


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


class _Caller(HTTPBearer):
    """A security scheme, so that the OpenAPI document shows which routes need a key."""

    async def __call__(self, request: Request) -> Key:  # type: ignore[override]
        return await (await _services(request)).keyring.authenticate(presented_key(request.headers))


Using = Annotated[Services, Depends(_services)]
Caller = Annotated[Key, Security(_Caller(scheme_name="key"))]


async def _admin(key: Caller) -> Key:
    require_admin(key)
    return key


Admin = Annotated[Key, Depends(_admin)]


async def holds_memories(services: Using) -> None:
    if services.config.memory.remote_url:
        raise Conflict("This gateway is an edge: its memories, and their API, are at its hub.", code="memory_is_remote")
