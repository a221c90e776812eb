"""The inference routes, as a plain ASGI application: a framework's routing would double the relay's cost."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from loregate.access.keyring import Keyring
from loregate.errors import BadRequest, LoopDetected, LoregateError, MethodNotAllowed
from loregate.gateway.call import Purpose
from loregate.gateway.exchange import Outlet, Request
from loregate.gateway.pipeline import Pipeline
from loregate.gateway.round import ProviderRefused
from loregate.gateway.stored.threads import Threads
from loregate.logs import log
from loregate.protocols import PROTOCOLS
from loregate.protocols.base import Protocol
from loregate.protocols.body import Body, encode
from loregate.server.asgi import App, ClientLeft, Message, Receive, Send, headers_of, presented_key, read_body
from loregate.server.outlet import AsgiOutlet
from loregate.stamps import new_id, now
from loregate.telemetry.metrics import Metrics
from loregate.underway import Underway, current

if TYPE_CHECKING:
    from loregate.telemetry.traces import Traces

Handler = Callable[[Request, Outlet], Awaitable[None]]

# Only these go upstream. Any other may hold a credential, or belongs to the gateway's own account or connection.
_FORWARDED_HEADER = re.compile(
    r"anthropic-(?!api-key|workspace)|openai-beta$|x-(?:codex|openai|claude-code|stainless)-|user-agent$|x-app$"
    r"|originator$|(?:x-)?session-id$|thread-id$|x-session-affinity$|http-referer$|x-title$|trace(?:parent|state)$|via$"
)


class Inference:
    def __init__(
        self,
        pipeline: Pipeline,
        threads: Threads | None,
        keyring: Keyring,
        via: str,
        most_bytes: int,
        metrics: Metrics,
        traces: Traces | None,
        other_routes: App,
    ) -> None:
        self._metrics, self._traces = metrics, traces
        self._keyring = keyring
        self._via = via
        self._most_bytes = most_bytes
        self._other_routes = other_routes
        self._routes: dict[str, tuple[Protocol, Handler]] = {
            f"/v1{protocol.path}": (protocol, pipeline.converse) for protocol in PROTOCOLS.values()
        }
        if threads:
            self._routes["/v1/responses"] = (PROTOCOLS["responses"], threads.converse)
        self._routes["/v1/messages/count_tokens"] = (PROTOCOLS["messages"], pipeline.count_tokens)
        embed = partial(pipeline.forward, purpose=Purpose.EMBEDDING, path="/embeddings")
        self._routes["/v1/embeddings"] = (PROTOCOLS["chat"], embed)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # Never reset: the server logs what escapes from here in the same task, which then ends.
        current.set(underway := Underway(new_id("req"), scope["path"]))
        if scope["type"] != "http" or underway.route not in self._routes:
            return await self._other_routes(scope, receive, send)
        if not self._traces:
            return await self._serve(underway, scope, receive, send)
        with self._traces.request(underway, scope["method"], headers_of(scope)):
            return await self._serve(underway, scope, receive, send)

    async def _serve(self, underway: Underway, scope: Message, receive: Receive, send: Send) -> None:
        (protocol, handle), request_id = self._routes[underway.route], underway.id
        outlet = AsgiOutlet(send, underway)
        try:
            request = await self._read(request_id, protocol, scope, receive)
            underway.read_at = now()
            outlet.watch(receive)
            await handle(request, outlet)
        except ProviderRefused as refusal:
            await outlet.whole(refusal.status, refusal.relayed_headers, refusal.body)
        except LoregateError as error:
            await _refuse(outlet, protocol, error, request_id)
        except ClientLeft:
            pass
        except asyncio.CancelledError:
            if not outlet.client_left:
                raise
        except Exception:
            if outlet.started:
                raise  # the server logs it and cuts the connection, so the stream cannot pass for a whole one
            log.exception("a request failed", request_id=request_id)
            await _refuse(outlet, protocol, LoregateError("The gateway failed: see its log."), request_id)
        finally:
            outlet.stop_watching()
            self._metrics.requests.append(underway)

    async def _read(self, request_id: str, protocol: Protocol, scope: Message, receive: Receive) -> Request:
        headers = headers_of(scope)
        if self._via in headers.get("via", ""):
            raise LoopDetected
        if scope["method"] != "POST":
            raise MethodNotAllowed(f"{scope['path']} takes POST, not {scope['method']}.")
        secret = presented_key(headers)
        key = await self._keyring.authenticate(secret)
        if headers.get("content-encoding", "identity") != "identity":
            raise BadRequest("The request body must not be compressed.")
        body = Body.parse(await read_body(headers, receive, self._most_bytes))
        query = scope["query_string"].decode("latin-1")
        return Request(request_id, key, protocol, body, headers, forwarded(headers), "" if secret in query else query)


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    secret = str(presented_key(headers))
    return {name: value for name, value in headers.items() if _is_forwarded(name) and secret not in value}


@lru_cache(maxsize=512)
def _is_forwarded(name: str) -> bool:
    return _FORWARDED_HEADER.match(name) is not None


async def _refuse(outlet: Outlet, protocol: Protocol, error: LoregateError, request_id: str) -> None:
    headers = [(name.encode(), value.encode()) for name, value in error.headers.items()]
    body = encode(protocol.error_body(error, request_id))
    await outlet.whole(error.status, [(b"content-type", b"application/json"), *headers], body)
