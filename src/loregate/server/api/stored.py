"""Stored responses and conversations, as OpenAI's routes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from loregate.errors import BadRequest
from loregate.fields import Label
from loregate.gateway import exchange
from loregate.gateway.stored.conversations import ConversationChange, NewConversation, NewItems
from loregate.gateway.stored.paging import Paging
from loregate.gateway.stored.responses import ID_PREFIX
from loregate.protocols import PROTOCOLS
from loregate.server.api.context import Caller, Using
from loregate.server.api.shapes import as_json
from loregate.server.asgi import headers_of

responses = APIRouter(prefix="/v1/responses", tags=["stored responses"])
Paged = Annotated[Paging, Query()]


async def _at_provider(request: Request, services: Using, key: Caller, id_: str, tail: str = "") -> Response:
    status, body = await services.responses.at_provider(key, id_, request.method, tail, request.url.query)
    return Response(body, status, media_type="application/json")


@responses.get("/{id}")
async def read_response(id: Label, request: Request, services: Using, key: Caller, stream: bool = False) -> Response:
    if stream:
        raise BadRequest("stream: a stored response can be retrieved only whole.", param="stream")
    if id.startswith(ID_PREFIX):
        return as_json(await services.responses.read(key, id))
    return await _at_provider(request, services, key, id)


@responses.delete("/{id}")
async def delete_response(id: Label, request: Request, services: Using, key: Caller) -> Response:
    if id.startswith(ID_PREFIX):
        return as_json(await services.responses.delete(key, id))
    return await _at_provider(request, services, key, id)


@responses.get("/{id}/input_items")
async def list_input_items(id: Label, paging: Paged, request: Request, services: Using, key: Caller) -> Response:
    if id.startswith(ID_PREFIX):
        return as_json(await services.responses.input_items(key, id, paging))
    return await _at_provider(request, services, key, id, "/input_items")


@responses.post("/{id}/cancel")
async def cancel_response(id: Label, request: Request, services: Using, key: Caller) -> Response:
    """Of a background response, which its provider keeps."""
    return await _at_provider(request, services, key, id, "/cancel")


async def _history_is_on(services: Using, _: Caller) -> None:
    if services.config.history == "none":
        raise BadRequest('This gateway keeps no conversations: its setting history is "none".', code="history_off")


async def _asking(request: Request, key: Caller) -> exchange.Request:
    return exchange.Request.bodiless(key, PROTOCOLS["responses"], headers_of(request.scope))


conversations = APIRouter(prefix="/v1/conversations", tags=["conversations"], dependencies=[Depends(_history_is_on)])
Asking = Annotated[exchange.Request, Depends(_asking)]


@conversations.post("")
async def create_conversation(services: Using, asking: Asking, form: NewConversation | None = None) -> Response:
    return as_json(await services.conversations.create(asking, form or NewConversation()))


@conversations.get("/{id}")
async def read_conversation(id: Label, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.read(key, id))


@conversations.post("/{id}")
async def update_conversation(id: Label, form: ConversationChange, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.update(key, id, form))


@conversations.delete("/{id}")
async def delete_conversation(id: Label, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.delete(key, id))


@conversations.post("/{id}/items")
async def add_items(id: Label, form: NewItems, services: Using, asking: Asking) -> Response:
    return as_json(await services.conversations.add_items(asking, id, form))


@conversations.get("/{id}/items")
async def list_items(id: Label, paging: Paged, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.page(key, id, paging))


@conversations.get("/{id}/items/{item_id}")
async def read_item(id: Label, item_id: Label, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.read_item(key, id, item_id))


@conversations.delete("/{id}/items/{item_id}")
async def delete_item(id: Label, item_id: Label, services: Using, key: Caller) -> Response:
    return as_json(await services.conversations.delete_item(key, id, item_id))
