"""OpenAI, Anthropic, and any server with their routes."""

from yarl import URL

from loregate.providers.kinds.http import HttpKind


class Compatible(HttpKind):
    lists_models = True

    def endpoint(self, path: str, query: str, model: str) -> tuple[URL, dict[str, str]]:
        url = self._base.with_path((self._base.path.rstrip("/") or "/v1") + path, keep_query=True).extend_query(query)
        headers: dict[str, str] = {}
        if key := self._key:
            only_messages = self.config.protocols == ["messages"]
            headers |= {"x-api-key": key} if only_messages or path.startswith("/messages") else {}
            headers |= {} if only_messages else {"authorization": f"Bearer {key}"}
        return url, headers
