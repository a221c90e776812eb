import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gateways.base import GATEWAY_KEY, Gateway
from benchmarks.process import HOST, Command
from benchmarks.upstream import UPSTREAM_KEY, Upstream
from benchmarks.wire import CHAT, MESSAGES, RESPONSES

# Unless told to use its own copy of each of these, LiteLLM downloads it.
BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


@dataclass(frozen=True)
class LiteLLM(Gateway):
    """LiteLLM's proxy at its lightest: the master key, no database and no callbacks."""

    name = "LiteLLM"
    executable: Path

    def command(self, port: int, upstream: Upstream) -> Command:
        routes = [
            (CHAT.model, "openai", f"{upstream.url}/v1"),
            (RESPONSES.model, "openai", f"{upstream.url}/v1"),
            (MESSAGES.model, "anthropic", upstream.url),
        ]
        models = [
            {
                "model_name": model,
                "litellm_params": {"model": f"{kind}/{model}", "api_base": url, "api_key": UPSTREAM_KEY},
            }
            for model, kind, url in routes
        ]
        config = {"model_list": models, "general_settings": {"master_key": GATEWAY_KEY}}
        env = {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
        env |= {f"LITELLM_LOCAL_{name}": "True" for name in BUNDLED}
        options = f"--config config.yaml --host {HOST} --port {port} --num_workers 1"
        argv = [str(self.executable), *options.split()]
        return Command(argv, port, "/health/liveliness", env, {"config.yaml": json.dumps(config)})
