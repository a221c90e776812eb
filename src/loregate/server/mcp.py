"""Memory as an MCP server: streamable HTTP, with no state between requests."""

import asyncio
import importlib
from importlib.metadata import version
from typing import Any

from loregate.access.keyring import Keyring
from loregate.errors import MethodNotAllowed
from loregate.gateway.exchange import Request
from loregate.gateway.tool_turns import ToolTurns
from loregate.protocols import PROTOCOLS
from loregate.server.asgi import Message, Receive, Send, headers_of, presented_key
from loregate.tools.composite import Composite
from loregate.tools.memory import READ_ONLY


class McpEndpoint:
    def __init__(self, keyring: Keyring, tools: ToolTurns) -> None:
        self._keyring = keyring
        self._tools = tools

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        key = await self._keyring.authenticate(presented_key(headers))
        if scope["method"] != "POST":
            raise MethodNotAllowed("/mcp takes POST: it has no sessions and sends no notifications.")
        request = Request.bodiless(key, PROTOCOLS["chat"], headers)
        toolset, guidance = self._tools.outside_a_chat(request, self._keyring.settings(request.key))
        # The SDK takes over a second to import, which only those who use it should wait for.
        transport = await asyncio.to_thread(importlib.import_module, "mcp.server.streamable_http_manager")
        manager = transport.StreamableHTTPSessionManager(_server(toolset, guidance), stateless=True, json_response=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _server(toolset: Composite, guidance: str) -> Any:
    from mcp import types
    from mcp.server.lowlevel import Server

    async def list_tools(_context: Any, _parameters: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.parameters or {},
                # Without the hint, Codex asks for approval of each search.
                annotations=types.ToolAnnotations(read_only_hint=tool.name in READ_ONLY),
            )
            for tool in toolset.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        result = await toolset.call(call.name, call.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=result.text)], is_error=result.is_error
        )

    return Server(
        "loregate", version=version("loregate"), instructions=guidance, on_list_tools=list_tools, on_call_tool=call_tool
    )
