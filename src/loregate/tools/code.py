"""Code execution: the tool as the model sees it, and the remote sandbox."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, Struct

from loregate.protocols.body import Json
from loregate.protocols.neutral import Tool
from loregate.tools.backend import Service
from loregate.tools.base import Result, Toolset, checked, parameters

_REMOTE = "Run Python in a sandbox. Print what you want to see. Calls made for one answer share a session."


class _Arguments(Struct):
    code: str


class CodeExecution(Toolset):
    label = "code"

    def __init__(self, description: str, run: Callable[[str], Awaitable[Result]], hint: str) -> None:
        self._run, self.hint = run, hint
        self.tools = [Tool("code_execution", description, parameters("code", code={"type": "string"}))]

    async def call(self, name: str, arguments: Json) -> Result:
        return await self._run(checked(arguments, _Arguments).code)


def outcome(*parts: str | None, failed: bool = False) -> Result:
    return Result("\n".join(part.rstrip("\n") for part in parts if part) or "(no output)", is_error=failed)


class _Session(Struct):
    session_id: Annotated[str, Meta(min_length=1)]


class _Output(Struct):
    stdout: str | None = None
    stderr: str | None = None
    return_code: int | None = None


class _Block(Struct):
    content: _Output


class _Execution(Struct):
    result_block: _Block


@asynccontextmanager
async def remote(service: Service, hint: str) -> AsyncIterator[Toolset]:
    session = await service.ask("POST", "sessions", _Session, body={})
    path = f"sessions/{quote(session.session_id, safe='')}"
    in_turn = asyncio.Lock()  # a call may use what the one before it defined

    async def run(code: str) -> Result:
        async with in_turn:
            body = {"tool": "code_execution", "input": {"code": code}}
            output = (await service.ask("POST", f"{path}/exec", _Execution, body=body)).result_block.content
        status = f"exit status {output.return_code}" if output.return_code else None
        return outcome(output.stdout, output.stderr and f"stderr:\n{output.stderr}", status, failed=bool(status))

    try:
        yield CodeExecution(_REMOTE, run, hint)
    finally:
        await service.send("DELETE", path)
