"""The dashboard over plain HTTP, as a browser without scripts would use it."""

import html
import re
from typing import Any

import httpx2

from tests.support.conversation import http_client


class Visitor:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.http = http_client(base_url=f"{url}/ui")
        self.csrf = self._csrf()
        if key:
            assert self.post("/sign-in", key=key).status_code == 303
            self.csrf = self._csrf()

    def _csrf(self) -> str:
        return re.search(r'name="csrf" value="(\w+)"', self.page("/sign-in"))[1]

    def page(self, path: str, **query: Any) -> str:
        response = self.http.get(path, params=query or None)
        assert response.status_code == 200, f"{path}: {response.status_code} {response.text}"
        return response.text

    def post(self, path: str, **fields: Any) -> httpx2.Response:
        return self.http.post(path, data={"csrf": self.csrf, **fields})

    def submit(self, path: str, **fields: Any) -> None:
        response = self.post(path, **fields)
        assert "?done=" in response.headers.get("location", ""), response.text

    @property
    def signed_in(self) -> bool:
        response = self.http.get("/connect/")
        assert response.status_code == 200 or response.headers["location"].startswith("/ui/sign-in")
        return response.status_code == 200


def found(pattern: str, page: str) -> list[str]:
    return [html.unescape(text) for text in re.findall(pattern, page, re.DOTALL)]
