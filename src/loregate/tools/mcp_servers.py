"""The tools of MCP servers, over streamable HTTP. Only what the configuration lists can be reached."""

import logging
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, NamedTuple

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from msgspec import Meta

from loregate.config import ToolsConfig
from loregate.errors import BadRequest
from loregate.outbound import Route
from loregate.protocols.body import Json, encode
from loregate.protocols.neutral import Tool
from loregate.tools.backend import BackendFailed, Entry, Opening, parsed
from loregate.tools.base import Result, Toolset

_MAX_SERVERS = 16
_TLS = httpx2.create_ssl_context()  # too slow to make for each request
# A server may read these as a step out of the directory that they seem to be in.
_AMBIGUOUS_PATH = re.compile(rb"(?i)%(2f|5c|25|00)|\\|/(\.|%2e){1,2}(/|;|%3b|$)")

# The SDK logs the messages that it cannot parse, and those may hold users' text.
for _logger in ("mcp.client", "mcp.shared", "client"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL)


class _Entry(Entry):
    name: Annotated[str, Meta(min_length=1, max_length=64)]
    url: str | None = None
    authorization_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")] | None = None
    allowed_tools: list[str] | None = None


class _Place(NamedTuple):
    """Where a URL leads, as read by the library that will call it."""

    route: tuple[object, ...]  # scheme, host, port, then the path's segments
    query: bytes

    @classmethod
    def of(cls, url: httpx2.URL) -> _Place:
        return cls((url.scheme, url.raw_host, url.port, *url.path.rstrip("/").split("/")), url.query)


class McpServers:
    def __init__(self, config: ToolsConfig, tokens: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._urls = {name: httpx2.URL(server.url) for name, server in config.mcp_servers.items()}
        self._prefixes = [_Place.of(httpx2.URL(prefix)).route for prefix in config.mcp_url_prefixes]
        self._tokens, self._timeout_s = tokens, config.timeout_s

    def openings(self, raw: Sequence[object]) -> dict[str, Opening]:
        """By each server's title. Nothing is connected yet."""
        if len(raw) > _MAX_SERVERS:
            raise BadRequest(f"mcp_servers: at most {_MAX_SERVERS} are allowed.", param="mcp_servers")
        openings: dict[str, Opening] = {}
        for index, item in enumerate(raw):
            where = f"mcp_servers[{index}]"
            entry = parsed(item, _Entry, where)
            if (title := _title(entry)) in openings:
                raise BadRequest(f'{where}.name: "{entry.name}" is given twice.', param=f"{where}.name")
            openings[title] = self._by_name(entry, where) if entry.url is None else self._by_url(entry, where)
        return openings

    def _by_name(self, entry: _Entry, where: str) -> Opening:
        if (url := self._urls.get(entry.name)) is None:
            message = f'{where}.name: "{entry.name}" is not in the setting tools.mcp_servers, and has no url.'
            raise BadRequest(message, code="tool_not_configured", param=f"{where}.name")
        token = entry.authorization_token or self._tokens.get(entry.name)
        return self._connected(entry, url, token, lambda target: _Place.of(target) == _Place.of(url))

    def _by_url(self, entry: _Entry, where: str) -> Opening:
        try:
            url = httpx2.URL(entry.url or "")
        except httpx2.InvalidURL, ValueError:
            raise BadRequest(f"{where}.url: not a valid URL.", param=f"{where}.url") from None
        if not self._lists(url):
            message = f"{where}.url: not allowed by the settings tools.mcp_servers and tools.mcp_url_prefixes."
            raise BadRequest(message, code="tool_not_configured", param=f"{where}.url")
        return self._connected(entry, url, entry.authorization_token, self._lists)

    def _lists(self, url: httpx2.URL) -> bool:
        if url.userinfo or _AMBIGUOUS_PATH.search(url.raw_path.partition(b"?")[0]):
            return False
        place = _Place.of(url)
        below_a_prefix = any(place.route[: len(prefix)] == prefix for prefix in self._prefixes)
        return below_a_prefix or place in map(_Place.of, self._urls.values())

    @asynccontextmanager
    async def _connected(
        self, entry: _Entry, url: httpx2.URL, token: str | None, allows: Callable[[httpx2.URL], bool]
    ) -> AsyncIterator[Toolset]:
        status = 0  # the SDK's errors leave it out, and a refused token is the likeliest cause

        async def guard(request: httpx2.Request) -> None:
            if not allows(request.url):
                raise RedirectNotAllowed("")

        async def note(response: httpx2.Response) -> None:
            nonlocal status
            if response.request.method == "POST":
                status = response.status_code

        route = Route(str(url), self._environment)
        http = httpx2.AsyncClient(
            headers={"authorization": f"Bearer {token}"} if token else None,
            event_hooks={"request": [guard], "response": [note]},
            timeout=self._timeout_s,
            proxy=str(route.proxy) if route.proxy else None,
            verify=route.tls or _TLS,
            trust_env=False,
        )
        transport = streamable_http_client(str(url), http_client=http, keep_open_on_network_error=True)
        try:
            # Checking a result would run the server's own schema, patterns included, on the event loop.
            async with http, Client(transport, cache=None, validate_tool_results=False) as client:
                yield _Server(entry, client, await _listed(client))
        except Exception as error:
            if status >= 400:
                raise BackendFailed(f"{_title(entry)} answered with status {status}.") from None
            raise _failure(entry, error) from None


class RedirectNotAllowed(httpx2.RequestError):
    """The SDK fails just the one request on an error of this family, and reports it by its class's name."""


class _Server(Toolset):
    def __init__(self, entry: _Entry, client: Client, listed: Mapping[str, types.Tool]) -> None:
        self._entry, self._client = entry, client
        self.label, self.hint = entry.name, entry.purpose_hint or ""
        # Sorted, since a change of order would empty the provider's prompt cache.
        self.tools = [
            Tool(name, tool.description or "", tool.input_schema)
            for name, tool in sorted(listed.items())
            if entry.allowed_tools is None or name in entry.allowed_tools
        ]

    async def call(self, name: str, arguments: Json) -> Result:
        try:
            result = await self._client.call_tool(name, arguments)
        except Exception as error:
            raise _failure(self._entry, error) from None
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = encode(result.structured_content).decode()
        return Result(text or "(no output)", is_error=result.is_error)


async def _listed(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        known = len(tools)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor) or (page.tools and len(tools) == known):
            return tools


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[{block.type} content left out]"


def _title(entry: _Entry) -> str:
    return f'MCP server "{entry.name}"'


def _failure(entry: _Entry, error: Exception) -> BackendFailed:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    cause = error.message[:500] if isinstance(error, MCPError) else type(error).__name__
    return BackendFailed(f"{_title(entry)} failed: {cause}")
