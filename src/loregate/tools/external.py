"""The toolsets that reach outside the gateway."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import aiohttp
from msgspec.structs import replace

from loregate.config import ToolsConfig
from loregate.errors import LoregateError
from loregate.logs import log
from loregate.outbound import Route, secret
from loregate.protocols.body import Json
from loregate.protocols.neutral import estimate_tokens
from loregate.tools import code
from loregate.tools.backend import BackendFailed, Entry, Opening, Service, not_configured, parsed
from loregate.tools.base import Result, Toolset
from loregate.tools.web_search import WebSearch

if TYPE_CHECKING:
    from loregate.tools.mcp_servers import McpServers
    from loregate.tools.sandbox import Sandbox

_SEARCH, _SANDBOX = "The search backend", "The code sandbox"


class ExternalTools:
    """The MCP SDK and the sandbox are slow to import, so each is loaded at its first use, in a thread."""

    def __init__(self, config: ToolsConfig, environment: Mapping[str, str]) -> None:
        self._config = config
        self._environment = environment
        self._tokens = _tokens(config, environment)
        self._resources = AsyncExitStack()
        self._routes = {
            url: Route(url, environment) for url in (config.web_search.url, config.code_execution.url) if url
        }
        for route in self._routes.values():
            self._resources.push_async_callback(route.close)
        self._holders: set[asyncio.Task[None]] = set()
        self._mcp: McpServers | None = None
        self._sandbox: Sandbox | None = None
        self._sandbox_starting = asyncio.Lock()

    @asynccontextmanager
    async def open(self, entries: Mapping[str, Json], mcp_servers: Sequence[object]) -> AsyncIterator[list[Toolset]]:
        """`entries` are the request's, by kind: `web_search`, `code_execution`."""
        openings: dict[str, Opening] = {}
        if "web_search" in entries:
            openings[_SEARCH] = self._web_search(entries["web_search"])
        if "code_execution" in entries:
            openings[_SANDBOX] = self._code_execution(entries["code_execution"])
        if mcp_servers:
            openings |= (await self._mcp_servers()).openings(mcp_servers)
        released = asyncio.Event()
        try:
            yield await asyncio.gather(*(self._start(title, each, released) for title, each in openings.items()))
        finally:
            released.set()

    async def close(self) -> None:
        if self._holders:
            await asyncio.wait(self._holders, timeout=self._config.timeout_s)
        await self._resources.aclose()

    def _start(self, title: str, opening: Opening, released: asyncio.Event) -> asyncio.Future[Toolset]:
        ready: asyncio.Future[Toolset] = asyncio.get_running_loop().create_future()
        holder = asyncio.create_task(self._hold(title, opening, ready, released))
        self._holders.add(holder)
        holder.add_done_callback(self._holders.discard)
        return ready

    async def _hold(
        self, title: str, opening: Opening, ready: asyncio.Future[Toolset], released: asyncio.Event
    ) -> None:
        """In a task of its own, a session is ended even when its request is cancelled, and delays no reply. The MCP
        SDK also needs one task to both enter and leave."""
        try:
            async with asyncio.timeout(self._config.timeout_s) as deadline, opening as toolset:
                deadline.reschedule(None)
                if not ready.done():
                    ready.set_result(_Fitted(toolset, self._config.result_tokens))
                await released.wait()
        except Exception as error:
            expected = isinstance(error, LoregateError | TimeoutError)
            log.warning("a tool backend failed", backend=title, exc_info=not expected)
            if not ready.done():
                ready.set_exception(BackendFailed(f"{title} timed out.") if deadline.expired() else error)

    def _web_search(self, entry: Json) -> Opening:
        if not (url := self._config.web_search.url):
            raise not_configured("Web search", "tools.web_search.url")
        return WebSearch(self._service(_SEARCH, url), entry).opened()

    def _code_execution(self, entry: Json) -> Opening:
        config = self._config.code_execution
        if not config.enabled:
            raise not_configured("Code execution", "tools.code_execution.enabled")
        hint = parsed(entry, Entry, "tools.loregate_code_execution").purpose_hint or ""
        return code.remote(self._service(_SANDBOX, config.url), hint) if config.url else self._embedded(hint)

    @asynccontextmanager
    async def _embedded(self, hint: str) -> AsyncIterator[Toolset]:
        async with self._sandbox_starting:
            if self._sandbox is None:
                module = await asyncio.to_thread(import_module, "loregate.tools.sandbox")
                self._sandbox = await self._resources.enter_async_context(module.running(self._config.code_execution))
        yield self._sandbox.toolset(hint)

    async def _mcp_servers(self) -> McpServers:
        if not self._config.mcp_servers and not self._config.mcp_url_prefixes:
            raise not_configured("MCP", "tools.mcp_servers or tools.mcp_url_prefixes")
        if self._mcp is None:
            module = await asyncio.to_thread(import_module, "loregate.tools.mcp_servers")
            self._mcp = module.McpServers(self._config, self._tokens, self._environment)
        return self._mcp

    def _service(self, title: str, url: str) -> Service:
        return Service(title, url, self._routes[url].session(aiohttp.ClientTimeout(self._config.timeout_s)))


class _Fitted(Toolset):
    """Cuts a long result in the middle, since a program's error or answer is at its end."""

    def __init__(self, toolset: Toolset, tokens: int) -> None:
        self._toolset, self._tokens = toolset, tokens
        self.label, self.tools, self.hint = toolset.label, toolset.tools, toolset.hint

    async def call(self, name: str, arguments: Json) -> Result:
        result = await self._toolset.call(name, arguments)
        text, tokens = result.text, estimate_tokens(len(result.text))
        if tokens <= self._tokens:
            return result
        note = f"\n[Cut here to fit: the whole result has {len(text)} characters.]\n"
        room = len(text) * self._tokens // tokens - len(note)
        return replace(result, text=text[: room * 3 // 4] + note + text[-(room // 4) :])


def _tokens(config: ToolsConfig, environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: token
        for name, server in config.mcp_servers.items()
        if (token := secret(f"tools.mcp_servers.{name}.api_key_env", server.api_key_env, environment))
    }
