from dataclasses import dataclass
from pathlib import Path

from benchmarks.gateways.base import GATEWAY_KEY, Gateway
from benchmarks.process import HOST, Command, free_port
from benchmarks.upstream import Upstream
from benchmarks.wire import MESSAGES
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Smg(Gateway):
    """SMG, which is written in Rust, with its OpenAI backend."""

    name = "SMG"
    executable: Path

    def command(self, port: int, upstream: Upstream) -> Command:
        options = f"""
            launch --backend openai --worker-urls {upstream.url} --host {HOST} --port {port}
            --prometheus-host {HOST} --prometheus-port {free_port()}
            --api-key {GATEWAY_KEY} --disable-tokenizer-autoload --log-level warn
        """
        return Command([str(self.executable), *options.split()], port, "/readiness")

    def supports(self, workload: Workload) -> bool:
        return workload.protocol is not MESSAGES and workload.upstream_protocol in (None, workload.protocol)
