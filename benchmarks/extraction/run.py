"""Holds conversations through a real gateway, whose replies are scripted and whose extraction model is not."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer

from benchmarks.extraction.conversations import Conversation, Verdict, judge
from benchmarks.gateways.base import bearer
from benchmarks.gateways.loregate import Loregate, administer
from benchmarks.process import HOST, Command, Server, answer_to
from benchmarks.upstream import Upstream
from benchmarks.wire import Chat, Json

CHAT = Chat()
POLL_SECONDS = 0.25

# The delay is long enough for a conversation's turns to share one call.
SETTINGS = """
[memory]
extraction_model = {model}
extraction_delay_ms = 1500
extraction_retry_ms = 10
recall_timeout_ms = 10000

[providers.endpoint]
base_url = {url}
protocols = ["chat"]
api_key_env = "ENDPOINT_KEY"
"""


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    rounds: list[Json]  # the calls to the endpoint, as the usage API gives them
    failures: list[Json]  # the extractions that the gateway gave up on


class _Extracting(Loregate):
    def __init__(self, endpoint: Endpoint) -> None:
        settings = SETTINGS.format(url=json.dumps(endpoint.url), model=json.dumps(f"endpoint/{endpoint.model}"))
        super().__init__(memory=True, settings=settings)
        self._key = endpoint.key

    def command(self, port: int, upstream: Upstream) -> Command:
        command = super().command(port, upstream)
        return replace(command, env={**command.env, "ENDPOINT_KEY": self._key})


async def outcomes(endpoint: Endpoint, conversations: Sequence[Conversation]) -> AsyncIterator[Outcome]:
    async with _scripted(conversations) as upstream, _Extracting(endpoint).start(upstream) as server:
        for conversation in conversations:
            yield await _hold(server, conversation)


@asynccontextmanager
async def _scripted(conversations: Sequence[Conversation]) -> AsyncIterator[Upstream]:
    """A provider with a model for each conversation, which gives that conversation's next reply."""
    replies = {each.name: iter([reply for _, reply in each.turns]) for each in conversations}

    async def answer(request: web.Request) -> web.Response:
        return web.json_response(CHAT.reply([next(replies[(await request.json())["model"]])]))

    app = web.Application()
    app.add_routes([web.post(CHAT.path, answer)])
    async with TestServer(app, host=HOST) as server:
        yield Upstream(f"http://{HOST}:{server.port}")


async def _hold(server: Server, conversation: Conversation) -> Outcome:
    """Each conversation has a user of its own, so that none sees another's facts."""
    user = conversation.name
    await administer(server, "POST", "/admin/users", {"id": user})
    key = (await administer(server, "POST", "/admin/keys", {"user_id": user}))["key"]

    async def call(method: str, path: str, body: Json | None = None) -> Any:
        request = aiohttp.request(method, server.url + path, json=body, headers=bearer(key))
        return await answer_to(f"{user}, {path}", request)

    for fact in (*conversation.known, *conversation.outdated):
        await call("POST", "/memory/v2/entries", {"content": fact})
    today = datetime.now(UTC).date()
    messages: list[Json] = []
    for said, reply in conversation.turns:
        messages.append({"role": "user", "content": said})
        await call("POST", CHAT.path, {"model": f"{CHAT.name}/{conversation.name}", "messages": messages})
        messages.append({"role": "assistant", "content": reply})
    while (jobs := await call("GET", "/memory/v2/jobs"))["pending"]:
        await asyncio.sleep(POLL_SECONDS)
    entries = await call("GET", "/memory/v2/entries?status=active&limit=200")
    verdict = judge(conversation, [entry["content"] for entry in entries], today)
    usage = await administer(server, "GET", f"/admin/usage?purpose=extraction&user_id={user}")
    return Outcome(verdict, usage["rounds"], jobs["failures"])
