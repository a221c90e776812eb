"""What the outside toolsets talk to, on loopback: a search engine, a remote sandbox and real MCP servers."""

import socket
import threading
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from tests.support.caller import NO_MEMORY, Caller
from tests.support.gateway import Gateway, config_for
from tests.support.provider import Provider
from tests.support.replies import Reply, ToolCall
from tests.support.waiting import eventually
from tests.support.wire.base import Json


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    authorization: str | None


class Backends:
    """One server for all three. Any path that ends in /mcp is the MCP server, unless `answers` holds it."""

    def __init__(self) -> None:
        self.reset()
        mcp = _mcp_server().streamable_http_app()

        @asynccontextmanager
        async def lifespan(_: FastAPI) -> AsyncIterator[None]:
            async with mcp.router.lifespan_context(mcp):
                yield

        self._app = FastAPI(lifespan=lifespan)
        self._app.get("/search")(self._search)
        self._app.post("/sessions", status_code=201)(self._create)
        self._app.post("/sessions/{session}/exec")(self._execute)
        self._app.delete("/sessions/{session}", status_code=204)(self._delete)
        self._app.mount("/", mcp)

    def reset(self) -> None:
        self.seen: list[Seen] = []
        self.answers: dict[str, Response] = {}  # by the end of a path, in place of the usual one
        self.pages: list[Json] = []
        self.queries: list[Json] = []
        self.output: Json = {"stdout": "", "stderr": "", "return_code": 0}
        self.sessions: dict[str, list[Json]] = {}  # what each was asked to run
        self.deleted: list[str] = []

    def fail(self, path_end: str = "") -> None:
        self.answers[path_end] = JSONResponse({"detail": "down"}, 503)

    async def __call__(self, scope: Json, receive: Any, send: Any) -> None:
        if scope["type"] == "http":
            path = scope["path"]
            self.seen.append(Seen(scope["method"], path, Request(scope).headers.get("authorization")))
            for end, answer in self.answers.items():
                if path.endswith(end):
                    return await answer(scope, receive, send)
            scope = scope | {"path": "/mcp"} if path.rstrip("/").endswith("/mcp") else scope
        return await self._app(scope, receive, send)

    @contextmanager
    def serving(self) -> Iterator[Backends]:
        server = uvicorn.Server(uvicorn.Config(self, log_config=None, timeout_graceful_shutdown=1))
        with socket.socket(proto=socket.IPPROTO_TCP) as listener:  # asyncio sets TCP_NODELAY only where that is named
            listener.bind(("127.0.0.1", 0))
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            eventually(lambda: server.started, "the backends to listen")
            try:
                yield self
            finally:
                server.should_exit = True
                thread.join()

    async def _search(self, request: Request) -> Json:
        self.queries.append(dict(request.query_params))
        return {"results": self.pages}

    async def _create(self) -> Json:
        self.sessions[session := uuid.uuid4().hex] = []
        return {"session_id": session}

    async def _execute(self, session: str, request: Request) -> Json:
        self.sessions[session].append(await request.json())
        return {"result_block": {"content": self.output}}

    async def _delete(self, session: str) -> None:
        self.deleted.append(session)


def _mcp_server() -> MCPServer:
    server = MCPServer("workshop", log_level="WARNING")

    @server.tool()
    def shout(text: str) -> str:
        """Say it louder."""
        return text.upper()

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    def jam() -> str:
        raise ToolError("the lathe is jammed")

    @server.tool(structured_output=False)
    def draw() -> list:
        return ["A sketch:", Image(data=b"not much of a picture", format="png")]

    return server


@contextmanager
def gateway_with(tools: Json, provider: Provider, folder: Path, **options: Any) -> Iterator[Gateway]:
    with Gateway(folder, config_for(provider, tools=tools, memory={"enabled": False}), memory=False, **options) as made:
        yield made.start()


def result_of(caller: Caller, provider: Provider, call: ToolCall, *how: Any, **options: Any) -> str:
    """Have the model make one call, and give what it was told, having checked that the client saw only the answer."""
    provider.chat.queue(Reply(tool_calls=[call]), "Done.")
    turn = caller.ask("Go ahead", *how, headers=NO_MEMORY, **options)
    assert (turn.text, turn.tool_calls) == ("Done.", [])
    return provider.chat.last.tool_results[call.id]
