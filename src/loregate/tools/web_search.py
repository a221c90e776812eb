"""Web search, through SearXNG's JSON API."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated

from msgspec import Meta, Struct
from yarl import URL

from loregate.errors import BadRequest
from loregate.protocols.body import Json
from loregate.protocols.neutral import Tool
from loregate.tools.backend import Entry, Service, parsed
from loregate.tools.base import Result, Toolset, checked, parameters

_DEFAULT_RESULTS = 5

_Domains = Annotated[list[Annotated[str, Meta(pattern=r"^[\w-]+(\.[\w-]+)*\Z", max_length=253)]], Meta(max_length=100)]


class _Entry(Entry):
    max_results: Annotated[int, Meta(ge=1, le=50)] | None = None
    allowed_domains: _Domains | None = None
    blocked_domains: _Domains | None = None


class _Arguments(Struct):
    query: Annotated[str, Meta(pattern=r"\S", max_length=1000)]


class _Hit(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Page(Struct):
    results: list[_Hit]


class WebSearch(Toolset):
    label = "web"

    def __init__(self, service: Service, raw: Json) -> None:
        entry = parsed(raw, _Entry, "tools.loregate_web_search")
        self._service, self._limit = service, entry.max_results or _DEFAULT_RESULTS
        self._allowed = _suffixes(entry.allowed_domains or (), "allowed_domains")
        self._blocked = _suffixes(entry.blocked_domains or (), "blocked_domains")
        self.hint = entry.purpose_hint or ""
        description = "Search the web. Gives the title, URL and an excerpt of each page found."
        if entry.allowed_domains:
            description += f" Only pages from {', '.join(entry.allowed_domains)} are shown; site:DOMAIN finds more."
        self.tools = [Tool("web_search", description, parameters("query", query={"type": "string"}))]

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Toolset]:
        # A proxy in front of SearXNG may hide this route, but its refusal still shows that something is there.
        await self._service.send("GET", "healthz", failing_from=500)
        yield self

    async def call(self, name: str, arguments: Json) -> Result:
        query = checked(arguments, _Arguments).query
        page = await self._service.ask("GET", "search", _Page, q=query, format="json")
        hits = [hit for hit in page.results if self._admits(_host(hit.url or ""))][: self._limit]
        shown = [
            f"[{number}] {_line(hit.title)}\n{_line(hit.url)}\n{_line(hit.content)}".rstrip()
            for number, hit in enumerate(hits, 1)
        ]
        return Result("\n\n".join(shown) or "No results.")

    def _admits(self, host: str) -> bool:
        allowed = not self._allowed or f".{host}".endswith(self._allowed)
        return bool(host) and allowed and not f".{host}".endswith(self._blocked)


def _host(url: str) -> str:
    """In lower-case ASCII, or "" where there is none."""
    try:
        return (URL(url).raw_host or "").rstrip(".")
    except ValueError:
        return ""


def _suffixes(domains: Sequence[str], field: str) -> tuple[str, ...]:
    hosts = [_host(f"http://{domain}") for domain in domains]
    if "" in hosts:
        raise BadRequest(f'{field}: "{domains[hosts.index("")]}" is not a domain.', param=field)
    return tuple(f".{host}" for host in hosts)


def _line(text: str | None) -> str:
    """On one line, so that a page cannot pass part of its text off as another result."""
    return " ".join((text or "").split())
