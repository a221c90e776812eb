"""Memory for other gateways. Each call carries the calling gateway's token and its caller's key."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Response

from loregate.access.hub import BAD_GATEWAY_TOKEN
from loregate.errors import Unauthenticated
from loregate.gateway.hub import After, Ids, One, Recall, Remember, Search, Store
from loregate.server.api.context import Using
from loregate.server.api.shapes import as_json
from loregate.storage.accounts import Key


async def _gateway(services: Using, x_gateway_token: Annotated[str, Header()] = "") -> None:
    refusal = Unauthenticated("X-Gateway-Token must be a gateway key of this hub.", code=BAD_GATEWAY_TOKEN)
    try:
        key = await services.keyring.authenticate(x_gateway_token)
    except Unauthenticated:
        raise refusal from None
    if not (key.gateway or key.admin):
        raise refusal


async def _user(services: Using, x_user_token: Annotated[str, Header()] = "") -> Key:
    if not x_user_token:
        raise Unauthenticated("X-User-Token must be the caller's key.")
    return await services.keyring.authenticate(x_user_token)


router = APIRouter(prefix="/gateway/memory", tags=["hub"], dependencies=[Depends(_gateway)])
User = Annotated[Key, Depends(_user)]


@router.post("/resolve")
async def resolve(services: Using, key: User) -> Response:
    return as_json(await services.hub.resolve(key))


@router.post("/recall")
async def recall(asked: Recall, services: Using, key: User) -> Response:
    return as_json(await services.hub.recall(key, asked))


@router.post("/remember", status_code=202)
async def remember(asked: Remember, services: Using, key: User) -> dict[str, Any]:
    await services.hub.remember(key, asked)
    return {}


@router.post("/search")
async def search(asked: Search, services: Using, key: User) -> Response:
    return as_json(await services.hub.search(key, asked))


@router.post("/read")
async def read(asked: One, services: Using, key: User) -> Response:
    return as_json(await services.hub.read(key, asked))


@router.post("/store")
async def store(asked: Store, services: Using, key: User) -> Response:
    return as_json(await services.hub.store(key, asked))


@router.post("/forget", status_code=204)
async def forget(asked: One, services: Using, key: User) -> None:
    await services.hub.forget(key, asked)


@router.post("/check")
async def check(asked: Ids, services: Using, key: User) -> Response:
    """Which of these memories were erased, and which the caller may no longer recall."""
    return as_json(await services.hub.check(key, asked))


@router.post("/erased")
async def erased(asked: Ids, services: Using) -> Response:
    """It tells only which ids are gone, and their users may be gone too, so it takes no caller's key."""
    return as_json(await services.hub.erased(asked))


@router.post("/erasures")
async def erasures(asked: After, services: Using) -> Response:
    """The owners and subjects that were erased lately. Their keys may be gone, so it takes none."""
    return as_json(await services.hub.erasures(asked))
