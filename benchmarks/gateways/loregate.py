import sys
import uuid
from pathlib import Path

import aiohttp

from benchmarks.client import Target
from benchmarks.gateways.base import GATEWAY_KEY, Gateway, bearer
from benchmarks.process import BenchmarkError, Command, Server
from benchmarks.upstream import UPSTREAM_KEY, Upstream
from benchmarks.wire import PROTOCOLS, Json
from benchmarks.workloads import Workload
from loregate.memory.models import load_model

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"

ROUTE = """
[providers.{name}]
base_url = "{url}/v1"
protocols = ["{name}"]
api_key_env = "UPSTREAM_KEY"

[models.{model}]
targets = ["{name}/{model}"]
input_price = 1.0
output_price = 4.0
"""


class Loregate(Gateway):
    """loregate from this interpreter, on a new SQLite database. Each workload gets a user and a key of its own."""

    name = "loregate"

    def __init__(self, *, memory: bool = False, settings: str = "") -> None:
        """`memory` turns saving and recall on for everyone; `settings` is TOML that opens the configuration."""
        self._memory = memory
        self._settings = settings
        self._model_cache = _fetch_model()

    def command(self, port: int, upstream: Upstream) -> Command:
        routes = "".join(ROUTE.format(name=p.name, model=p.model, url=upstream.url) for p in PROTOCOLS)
        options = f"-m loregate serve --port {port} --data-dir data --config config.toml"
        argv = [sys.executable, *options.split(), *(["--memory"] if self._memory else [])]
        env = {
            "LOREGATE_ADMIN_KEY": GATEWAY_KEY,
            "UPSTREAM_KEY": UPSTREAM_KEY,
            "HF_HUB_CACHE": str(self._model_cache),
            "HF_HUB_OFFLINE": "1",
        }
        return Command(argv, port, "/health/ready", env, {"config.toml": self._settings + routes})

    async def target(self, server: Server, workload: Workload) -> Target:
        user_id = f"{workload.name}-{uuid.uuid4().hex[:8]}"
        await administer(server, "POST", "/admin/users", {"id": user_id})
        created = await administer(server, "POST", "/admin/keys", {"user_id": user_id, **workload.key_options})
        return Target(self.name, server, {**bearer(created["key"]), **workload.headers})


async def administer(server: Server, method: str, path: str, body: Json | None = None) -> Json:
    async with aiohttp.request(method, server.url + path, json=body, headers=bearer(GATEWAY_KEY)) as response:
        if not response.ok:
            raise BenchmarkError(f"loregate, {method} {path}: status {response.status}: {await response.text():.500}")
        return await response.json()


def _fetch_model() -> Path:
    """Download the embedding model here, so that the gateway can run offline. Returns the cache that holds it."""
    load_model(EMBEDDING_MODEL)
    # Only now: the hub reads its settings on import, and load_model turns its telemetry off.
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).absolute()
