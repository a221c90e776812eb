import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks import facts
from benchmarks.client import Target, connect
from benchmarks.filling import fill
from benchmarks.gateways.base import GATEWAY_KEY, Gateway, bearer
from benchmarks.process import Command, Server, answer_to
from benchmarks.upstream import UPSTREAM_KEY, Upstream
from benchmarks.wire import PROTOCOLS, Json
from benchmarks.workloads import Workload
from loregate.memory.models import load_model

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"

_DISTINCT_MEMORIES = 2000
NO_EXTRACTION = "[memory]\nextraction_delay_ms = 86400000\n"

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
        self._model_environment = model_environment()

    def command(self, port: int, upstream: Upstream) -> Command:
        routes = "".join(ROUTE.format(name=p.name, model=p.model, url=upstream.url) for p in PROTOCOLS)
        options = f"-m loregate serve --port {port} --data-dir data --config config.toml"
        argv = [sys.executable, *options.split(), *(["--memory"] if self._memory else [])]
        env = {"LOREGATE_ADMIN_KEY": GATEWAY_KEY, "UPSTREAM_KEY": UPSTREAM_KEY, **self._model_environment}
        return Command(argv, port, "/health/ready", env, {"config.toml": self._settings + routes})

    async def target(self, server: Server, workload: Workload) -> Target:
        user_id, headers = await new_user(server, workload.name, workload.key_options)
        target = Target(self.name, server, {**headers, **workload.headers})
        if workload.memories:
            await fill(server, user_id, "", facts.facts(_DISTINCT_MEMORIES), workload.memories)
            await enrol(server, [user_id])
            async with connect(target, workload) as client:
                for body in workload.earlier_turns():
                    await client.ask(body)
        return target


async def new_user(server: Server, name: str, key_options: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Their id, and the headers that let them in."""
    user_id = f"{name}-{uuid.uuid4().hex[:8]}"
    await administer(server, "POST", "/admin/users", {"id": user_id})
    created = await administer(server, "POST", "/admin/keys", {"user_id": user_id, **key_options})
    return user_id, bearer(created["key"])


async def enrol(server: Server, user_ids: list[str]) -> None:
    """Saving and recall are on for these users, and no others."""
    on = {"enabled": True, "everyone": False, "user_ids": user_ids}
    await administer(server, "PUT", "/memory/v2/settings", on | {"read": on})


async def administer(server: Server, method: str, path: str, body: Json | None = None) -> Json:
    request = aiohttp.request(method, server.url + path, json=body, headers=bearer(GATEWAY_KEY))
    return await answer_to(f"loregate, {method} {path}", request)


def model_environment() -> dict[str, str]:
    """Download the embedding model here. Returns the variables with which a child process finds it offline."""
    load_model(EMBEDDING_MODEL)
    # Only now: the hub reads its settings on import, and load_model turns its telemetry off.
    from huggingface_hub.constants import HF_HUB_CACHE

    return {"HF_HUB_CACHE": str(Path(HF_HUB_CACHE).absolute()), "HF_HUB_OFFLINE": "1"}
