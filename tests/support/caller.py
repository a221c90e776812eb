"""Someone who holds a key to the gateway under test."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import httpx2

from tests.support.conversation import CONVERSATIONS, MODEL, Content, Conversation, Turn, http_client
from tests.support.waiting import eventually
from tests.support.wire import PATHS
from tests.support.wire.base import Json

NO_MEMORY = {"x-loregate-memory-policy": "none"}
RECALL_ONLY = {"x-loregate-memory-policy": "recall_only"}


def ok(response: httpx2.Response) -> Any:
    assert response.status_code == 200, f"{response.request.url.path}: {response.status_code} {response.text}"
    return response.json()


def read_until(chunks: Iterator[bytes], wanted: bytes) -> bytes:
    received = b""
    while wanted not in received:
        chunk = next(chunks, None)
        assert chunk is not None, f"the stream ended without {wanted!r}: {received!r}"
        received += chunk
    return received


def error_message(response: httpx2.Response, protocol: str) -> str:
    """The message of an error, having checked that it is in the protocol's envelope."""
    body = response.json()
    assert body.get("type") == ("error" if protocol == "messages" else None), body
    assert isinstance(body["error"]["type"], str), body
    return body["error"]["message"]


class Caller:
    def __init__(self, url: str, key: str, user_id: str | None = None, key_id: str | None = None) -> None:
        self.url, self.key, self.id, self.key_id = url, key, user_id, key_id
        self.model = MODEL
        self.http = http_client(base_url=url, headers={"authorization": f"Bearer {key}"})

    def conversation(self, protocol: str = "chat", stream: bool = False, **options: Any) -> Conversation:
        return CONVERSATIONS[protocol](self.url, self.key, stream, **{"model": self.model, **options})

    def ask(self, content: Content, protocol: str = "chat", stream: bool = False, **options: Any) -> Turn:
        """Say one thing in a new conversation."""
        return self.conversation(protocol, stream, **options).say(content)

    def post(self, content: Content, protocol: str = "chat", stream: bool = False, **options: Any) -> httpx2.Response:
        """As `ask`, without an SDK: errors are not raised and streams are not parsed."""
        body = self.conversation(protocol, stream, **options).body(content)
        return self.http.post(PATHS[protocol], json=body, headers=options.get("headers"))

    def open_stream(self, content: Content, protocol: str, **options: Any) -> AbstractContextManager[httpx2.Response]:
        """As `post`, to read bit by bit. Leaving the block hangs up."""
        body = self.conversation(protocol, True, **options).body(content)
        return self.http.stream("POST", PATHS[protocol], json=body, headers=options.get("headers"))

    def remember(self, content: str, **fields: Any) -> Json:
        return ok(self.http.post("/memory/v2/entries", json={"content": content, **fields}))

    def entries(self, **query: Any) -> list[Json]:
        return ok(self.http.get("/memory/v2/entries", params=query))

    def contents(self, **query: Any) -> list[str]:
        return [entry["content"] for entry in self.entries(**query)]

    def search(self, query: str, **fields: Any) -> list[Json]:
        return ok(self.http.post("/memory/v2/search", json={"query": query, **fields}))["results"]

    def export(self) -> list[Json]:
        response = self.http.get("/memory/v2/export")
        assert response.status_code == 200, response.text
        return [json.loads(line) for line in response.content.splitlines()]

    def wait_until_refused(self) -> None:
        """Wait until a change to this caller's key has reached inference."""
        options = {"headers": NO_MEMORY}
        eventually(lambda: self.post("Hello", **options).status_code == 401, "the key to be refused", timeout_s=5)

    def jobs(self) -> Json:
        return ok(self.http.get("/memory/v2/jobs"))

    def drain(self) -> None:
        """Wait until each of this caller's jobs is done or has failed."""
        eventually(lambda: not self.jobs()["pending"], "the jobs to drain")
