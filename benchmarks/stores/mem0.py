"""mem0 as a library in a child process, timed there, so that it pays nothing for HTTP."""

import argparse
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.gateways.loregate import EMBEDDING_MODEL, model_environment
from benchmarks.process import Command, Server, answer_to, free_port, serve
from benchmarks.relay import executable
from benchmarks.stores.base import Found, Item, Match, Store
from benchmarks.upstream import UPSTREAM_KEY, Upstream
from benchmarks.wire import Json
from loregate.memory import models


class Mem0Store(Store):
    name = "mem0"

    def __init__(self, server: Server) -> None:
        self._server = server

    async def add(self, space: str, items: Sequence[Item]) -> float:
        return (await self._call("add", space=space, texts=list(map(_text, items))))["seconds"]

    async def fill(self, space: str, texts: Sequence[str], count: int) -> None:
        await self._call("fill", space=space, texts=texts, count=count)

    async def search(self, space: str, query: str, limit: int, *, relevant_only: bool = False) -> Found:
        """Its default threshold is its only test of relevance, and always applies."""
        answer = await self._call("search", space=space, query=query, limit=limit)
        return Found([Match(*match) for match in answer["result"]], answer["seconds"])

    async def _call(self, name: str, **arguments: Any) -> Json:
        request = aiohttp.request("POST", f"{self._server.url}/{name}", json=arguments, timeout=aiohttp.ClientTimeout())
        return await answer_to(f"{self.name}, {name}", request)


@asynccontextmanager
async def mem0_store(python: Path, upstream: Upstream) -> AsyncIterator[Mem0Store]:
    port = free_port()
    script = Path(__file__).with_name("mem0_child.py")
    # -P, or this file would be the `mem0` that the script imports.
    argv = [str(python), "-P", str(script), str(port), models.__file__, EMBEDDING_MODEL]
    env = {"MEM0_TELEMETRY": "False", "OPENAI_API_KEY": UPSTREAM_KEY, "OPENAI_BASE_URL": f"{upstream.url}/v1"}
    async with serve(Mem0Store.name, Command(argv, port, "/", env | model_environment())) as server:
        yield Mem0Store(server)


def add_mem0_option(parser: argparse.ArgumentParser) -> None:
    needs = "a Python, 3.14 or later, that has mem0ai, fastembed, spacy and its model en_core_web_sm"
    parser.add_argument("--mem0", type=executable, metavar="PYTHON", help=needs)


def _text(item: Item) -> str:
    """mem0 scores best with the date and the speaker in the text."""
    date = item.occurred_at and f"[{item.occurred_at.day} {item.occurred_at:%B %Y}]"
    return " ".join(filter(None, (date, item.speaker and f"{item.speaker}:", item.text)))
