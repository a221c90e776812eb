"""What the outside toolsets share: reading a request's entry, and calling a JSON service."""

from contextlib import AbstractAsyncContextManager

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from loregate.errors import BadRequest, ProviderFailed
from loregate.protocols.body import Json
from loregate.tools.base import Toolset

Opening = AbstractAsyncContextManager[Toolset]

_MAX_ANSWER_BYTES = 8 * 2**20


class BackendFailed(ProviderFailed):
    """The message names the backend but not its URL, which may hold a secret."""

    code = "tool_backend_failed"


class Entry(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mistyped field is refused, since ignoring it could drop a restriction."""

    type: str | None = None
    purpose_hint: str | None = None


def parsed[T](entry: object, shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(entry, shape)
    except msgspec.ValidationError as error:
        raise BadRequest(f"{where}: {error}", param=where) from None


def not_configured(what: str, setting: str) -> BadRequest:
    return BadRequest(
        f"{what} is not configured on this gateway: see the setting {setting}.", code="tool_not_configured"
    )


class Service:
    def __init__(self, title: str, url: str, session: aiohttp.ClientSession) -> None:
        self._title, self._url, self._session = title, URL(url), session

    async def ask[T](self, method: str, path: str, shape: type[T], *, body: Json | None = None, **query: str) -> T:
        answer = await self.send(method, path, body=body, query=query)
        try:
            return msgspec.json.decode(answer, type=shape)
        except ValueError, RecursionError:
            raise BackendFailed(f"{self._title} did not answer with the expected JSON.") from None

    async def send(
        self, method: str, path: str, *, body: Json | None = None, query: Json | None = None, failing_from: int = 300
    ) -> bytearray:
        url = self._url.joinpath(path, encoded=True).with_query(self._url.query).extend_query(query)
        answer = bytearray()
        try:
            async with self._session.request(method, url, json=body, allow_redirects=False) as response:
                if response.status >= failing_from:
                    raise BackendFailed(f"{self._title} answered with status {response.status}.")
                async for chunk in response.content.iter_any():
                    answer += chunk
                    if len(answer) > _MAX_ANSWER_BYTES:
                        raise BackendFailed(f"{self._title} answered with more than {_MAX_ANSWER_BYTES >> 20} MB.")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BackendFailed(f"{self._title} cannot be reached ({type(error).__name__}).") from None
        return answer
