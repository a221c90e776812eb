"""What an edge takes for its hub: a relay that can fail, and for some keys a stand-in with only Otari's routes."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

from tests.support.conversation import http_client
from tests.support.wire.base import Json

_OTARI_FIELDS = {
    "resolve": set(),
    "recall": {"query"},
    "remember": {"messages"},
    "search": {"query"},
    "store": {"content"},
    "forget": {"memory_id"},
}


class HubLine:
    def __init__(self, hub_url: str) -> None:
        self._hub = http_client(base_url=hub_url)
        self._mended = threading.Event()
        self.reset()

    def reset(self) -> None:
        self._mended.set()
        self._mended = threading.Event()
        self.fault: Literal["down", "hanging", "misrouted"] | None = None
        self.seen: list[tuple[str, str, Json]] = []  # route, caller's key, body
        self.otari: dict[str, Json] = {}  # for each of the stand-in's keys, its answers by route

    def routes(self, key: str) -> list[str]:
        return [route for route, caller, _ in self.seen if caller == key]

    def _answer(self, path: str, tokens: dict[str, str], body: Json) -> tuple[int, bytes] | None:
        route, key = path.rpartition("/")[2], tokens["x-user-token"]
        self.seen.append((route, key, body))
        if self.fault == "hanging":
            self._mended.wait()
            return None
        if self.fault:
            return (404, b"No such site") if self.fault == "misrouted" else None
        if key not in self.otari:
            answer = self._hub.post(path, json=body, headers=tokens)
            return answer.status_code, answer.content
        if set(body) != _OTARI_FIELDS.get(route):
            return 422 if route in _OTARI_FIELDS else 404, b'{"detail": "No."}'
        if route in ("remember", "forget"):
            return 202 if route == "remember" else 204, b""
        return 200, json.dumps(self.otari[key][route]).encode()

    @contextmanager
    def serving(self) -> Iterator[Self]:
        line = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                tokens = {name: self.headers[name] for name in ("x-gateway-token", "x-user-token")}
                if answer := line._answer(self.path, tokens, body):
                    with suppress(ConnectionError):
                        self.send_response(answer[0])
                        self.end_headers()
                        self.wfile.write(answer[1])

            def log_message(self, *_: Any) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self
            finally:
                self.reset()
                server.shutdown()
