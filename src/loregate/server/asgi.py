"""What the inference routes and the APIs share: headers, keys and bounded bodies."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

from loregate.errors import TooLarge

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]


class ClientLeft(Exception):
    pass


def headers_of(scope: Message) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


def presented_key(headers: Mapping[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return (scheme.lower() == "bearer" and token.strip()) or headers.get("x-api-key")


async def read_body(headers: Mapping[str, str], receive: Receive, most: int) -> bytes:
    size, pieces = int(headers.get("content-length", 0)), []
    received = 0
    while max(size, received) <= most:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientLeft
        pieces.append(message.get("body", b""))
        received += len(pieces[-1])
        if not message.get("more_body") and received <= most:
            return b"".join(pieces)
    raise TooLarge(f"The request body is larger than the limit of {most / 1024 / 1024:g} MB for this route.")
