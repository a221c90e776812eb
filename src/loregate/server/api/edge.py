"""Around every API route: a request id, a bounded body, and one envelope for errors."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from loregate.access.keyring import Keyring
from loregate.config import describe
from loregate.errors import BadRequest, LoregateError, Unprocessable
from loregate.protocols.base import openai_error
from loregate.server.asgi import App, ClientLeft, Message, Receive, Send, headers_of, presented_key, read_body
from loregate.underway import request_id

# The APIs take small documents, and read them before they know the caller.
MOST_BYTES = 1024 * 1024
# These check the key first, and then read their bodies as a stream.
_STREAMING_PATHS = ("/memory/v2/import",)
# These take items as large as inference does, from a known caller, and a bad value there is 400.
_OPENAI_PATHS = ("/v1/conversations", "/v1/responses")


def install(api: FastAPI, keyring: Keyring, most_bytes: int) -> None:
    api.add_middleware(_Edge, keyring=keyring, most_bytes=most_bytes)
    for kind in (LoregateError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _handle)


class _Edge:
    def __init__(self, app: App, keyring: Keyring, most_bytes: int) -> None:
        self._keyring = keyring
        self._app = app
        self._most_bytes = most_bytes

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        unread: list[Message] = []

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id().encode()), *_SAFE_HEADERS]
            await send(message)

        try:
            if scope["path"] not in _STREAMING_PATHS:
                headers, most = headers_of(scope), min(self._most_bytes, MOST_BYTES)
                if scope["path"].startswith(_OPENAI_PATHS):
                    await self._keyring.authenticate(presented_key(headers))
                    most = self._most_bytes
                body = await read_body(headers, receive, most)
                unread.append({"type": "http.request", "body": body})
        except LoregateError as error:
            await _response(error)(scope, receive, send_with_headers)
        except ClientLeft:
            pass
        else:
            await self._app(scope, receive_again, send_with_headers)


_SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


async def _handle(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        invalid = _invalid(error)
        return _response(BadRequest(invalid.message) if request.url.path.startswith(_OPENAI_PATHS) else invalid)
    if isinstance(error, HTTPException):
        unserved = f"{request.method} {request.url.path[:200]} is not served."
        messages = {
            400: "The request body is not valid JSON, or is nested too deeply.",
            404: f"{unserved} An OpenAI client's base URL ends in /v1, and an Anthropic client's does not.",
            405: unserved,
        }
        known = LoregateError(messages.get(error.status_code, error.detail), code="invalid_request")
        known.status, known.headers = error.status_code, dict(error.headers or {})
        return _response(known)
    return _response(error if isinstance(error, LoregateError) else LoregateError("The gateway failed: see its log."))


def _invalid(error: RequestValidationError) -> LoregateError:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return BadRequest(f"The request body is not valid JSON: {first['ctx']['error']}", code="invalid_json")
    if isinstance(error.body, bytes):
        return Unprocessable("Send the body as JSON, with the header `Content-Type: application/json`.")
    problems = [problem | {"loc": problem["loc"][1:] or problem["loc"]} for problem in error.errors()[:10]]
    return Unprocessable("; ".join(map(describe, problems)).encode(errors="replace").decode())


def _response(error: LoregateError) -> JSONResponse:
    return JSONResponse(openai_error(error), error.status, error.headers)
