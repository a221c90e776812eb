"""Kinds that take a protocol's bytes as they are, and differ only in address and credentials."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache

import aiohttp
from yarl import URL

from loregate.config import ProviderConfig
from loregate.errors import ProviderFailed
from loregate.outbound import Route
from loregate.providers.answer import Answer, Headers, broken, relayed, timed_out, unreachable
from loregate.providers.kinds.base import Kind

CONNECT_TIMEOUT_S = 10


class HttpKind(Kind):
    def __init__(self, name: str, config: ProviderConfig, key: str | None, environment: Mapping[str, str]) -> None:
        super().__init__(name, config, key, environment)
        if not config.base_url:
            raise self.misconfigured("base_url", "this setting is required")
        self.price_list = {"provider_api_url": config.base_url}
        self._base, self._route = URL(config.base_url), Route(config.base_url, environment)
        self._timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=config.timeout_s)
        self._recent_endpoint = lru_cache(maxsize=256)(self.endpoint)

    @abstractmethod
    def endpoint(self, path: str, query: str, model: str) -> tuple[URL, dict[str, str]]:
        """The address, and the headers that carry the key."""

    async def call(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], query: str, model: str
    ) -> Answer:
        url, credentials = self._recent_endpoint(path, query, model)
        try:
            response = await self._route.session(self._timeout).request(
                method,
                url,
                data=body,
                headers={**headers, "content-type": "application/json", **credentials},
                allow_redirects=False,  # a redirect would take the provider's key and the prompt elsewhere
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(self.name, error) from error
        return _HttpAnswer(self.name, response, self._timeout.sock_read or 0)

    async def close(self) -> None:
        await self._route.close()


class _HttpAnswer(Answer):
    __slots__ = ("_provider", "_response", "_waiting_since", "_watch")

    def __init__(self, provider: str, response: aiohttp.ClientResponse, timeout_s: float) -> None:
        self._provider, self._response = provider, response
        self.status = response.status
        self.streams = "event-stream" in response.headers.get("content-type", "")
        self._waiting_since = 0.0
        self._watch: asyncio.TimerHandle | None = None
        if self.streams and response.connection and response.connection.protocol:
            response.connection.protocol.read_timeout = None  # which would set a new timer for each chunk
            self._mind_silence(timeout_s)

    def _mind_silence(self, timeout_s: float) -> None:
        left = timeout_s - (self._waiting_since and time.monotonic() - self._waiting_since)
        if left > 0:
            self._watch = asyncio.get_running_loop().call_later(left, self._mind_silence, timeout_s)
        else:
            self._response.content.set_exception(TimeoutError())

    @property
    def ended(self) -> bool:
        return self._response.content.is_eof()

    def headers(self) -> Headers:
        return relayed(self._response.raw_headers)

    async def chunk(self) -> bytes:
        self._waiting_since = time.monotonic()
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(self._provider, error) from error
        finally:
            self._waiting_since = 0

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._response.release()


def _failure(provider: str, error: Exception) -> ProviderFailed:
    if isinstance(error, TimeoutError):
        return timed_out(provider)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return unreachable(provider, f"the proxy answered {error.status}")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return unreachable(provider, "its certificate is not trusted: see SSL_CERT_FILE")
    if isinstance(error, aiohttp.ClientConnectorError):
        where = " at the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return unreachable(provider, type(error.os_error).__name__ + where)
    return broken(provider, error)
