"""Azure OpenAI: the v1 API, or with `api_version` the dated one. A model's name is its deployment's."""

import re
from collections.abc import Mapping

from yarl import URL

from loregate.config import ProviderConfig
from loregate.providers.answer import Answer, Whole, error_body
from loregate.providers.kinds.http import HttpKind

_BY_DEPLOYMENT = ("/chat/completions", "/embeddings")
_DEPLOYMENT = re.compile(r"[\w-][\w.-]*", re.ASCII)  # a client's words, which must stay one segment of a path


class Azure(HttpKind):
    settings = ("api_version",)

    def __init__(self, name: str, config: ProviderConfig, key: str | None, environment: Mapping[str, str]) -> None:
        super().__init__(name, config, key, environment)
        if "/openai/deployments" in self._base.path:
            raise self.misconfigured("base_url", "end it before /openai, and name the deployment as the model")
        # Most dated versions have no Responses.
        self._limit_protocols(["responses", "chat"], ["chat"] if config.api_version else ["responses", "chat"])
        self.price_list = {"provider_id": "azure"}
        self._root = re.sub(r"(/openai(/v1)?)?/*$", "", self._base.path) + "/openai"

    def endpoint(self, path: str, query: str, model: str) -> tuple[URL, dict[str, str]]:
        version = self.config.api_version
        prefix = "/v1" if not version else f"/deployments/{model}" if path in _BY_DEPLOYMENT else ""
        url = self._base.with_path(self._root + prefix + path, keep_query=True).extend_query(query)
        return url.update_query({"api-version": version} if version else {}), {
            "api-key": self._key
        } if self._key else {}

    async def call(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], query: str, model: str
    ) -> Answer:
        if self.config.api_version and path in _BY_DEPLOYMENT and not _DEPLOYMENT.fullmatch(model):
            return Whole(400, error_body(400, "model: a deployment's name has only letters, digits, _, - and dots."))
        return await super().call(method, path, body, headers, query, model)
