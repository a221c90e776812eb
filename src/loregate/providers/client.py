"""One HTTP call to one provider, with its credentials."""

import re
from collections.abc import Mapping
from functools import lru_cache

import aiohttp
from yarl import URL

from loregate.errors import ProviderFailed, ProviderTimedOut
from loregate.providers.catalog import Provider

CONNECT_TIMEOUT_S = 10

_RELAYED_HEADER = re.compile(
    r"(?i)content-type$|retry-after|x-should-retry$|request-id$|x-ratelimit-|x-codex-|x-models-etag$"
    r"|x-reasoning-included$|(?:anthropic|openai|x-openai)-(?!organization|project)"
)


class Answer:
    """A provider's answer, from its headers on. Closing it early hangs up on the provider."""

    __slots__ = ("_provider", "_response", "status")

    def __init__(self, provider: Provider, response: aiohttp.ClientResponse) -> None:
        self._provider = provider
        self._response = response
        self.status = response.status

    @property
    def streams(self) -> bool:
        return "event-stream" in self._response.headers.get("content-type", "")

    @property
    def ended(self) -> bool:
        return self._response.content.is_eof()

    def headers(self) -> list[tuple[bytes, bytes]]:
        """Those that mean something to the gateway's own client."""
        return [(relayed, value) for name, value in self._response.raw_headers if (relayed := _relayed_name(name))]

    async def read(self) -> bytes:
        try:
            return await self._response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(self._provider, error) from error

    async def chunk(self) -> bytes:
        """Whatever has arrived, or b"" at the end."""
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(self._provider, error) from error

    def close(self) -> None:
        self._response.release()


class ProviderClient:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # below the usual idle limit of servers, 5 s
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def call(
        self, provider: Provider, path: str, body: bytes | None, headers: Mapping[str, str], query: str = ""
    ) -> Answer:
        """POST `body`, or GET without one."""
        url, own_headers, timeout = _endpoint(provider, path, query)
        try:
            response = await self._session.request(
                "GET" if body is None else "POST",
                url,
                data=body,
                headers={**headers, **own_headers},
                timeout=timeout,
                allow_redirects=False,  # a redirect would take the provider's key and the prompt elsewhere
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(provider, error) from error
        return Answer(provider, response)

    async def close(self) -> None:
        await self._session.close()


@lru_cache(maxsize=256)
def _endpoint(provider: Provider, path: str, query: str) -> tuple[URL, dict[str, str], aiohttp.ClientTimeout]:
    base = URL(provider.config.base_url)
    url = base.with_path((base.path.rstrip("/") or "/v1") + path, keep_query=True).extend_query(query)
    headers = {"content-type": "application/json"}
    if key := provider.api_key:
        anthropic_style = path.startswith("/messages") or provider.config.protocols == ["messages"]
        headers |= {"x-api-key": key} if anthropic_style else {}
        headers |= {} if provider.config.protocols == ["messages"] else {"authorization": f"Bearer {key}"}
    return url, headers, aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=provider.config.timeout_s)


@lru_cache(maxsize=256)
def _relayed_name(name: bytes) -> bytes | None:
    if name.lower() == b"x-request-id":
        return b"x-provider-request-id"
    return name.lower() if _RELAYED_HEADER.match(name.decode("latin-1")) else None


def _failure(provider: Provider, error: Exception) -> ProviderFailed:
    if isinstance(error, TimeoutError):
        return ProviderTimedOut(f'Provider "{provider.name}" timed out.')
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = type(error.os_error).__name__
        return ProviderFailed(f'Provider "{provider.name}" cannot be reached ({cause}).', code="provider_unreachable")
    return ProviderFailed(f'The connection to provider "{provider.name}" broke ({type(error).__name__}).')
