from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager

from benchmarks.client import Target
from benchmarks.process import Command, Server, free_port, serve
from benchmarks.upstream import Upstream
from benchmarks.workloads import Workload

GATEWAY_KEY = "sk-made-up-gateway-key-0123456789abcdef"


class Gateway(ABC):
    """One worker, on loopback, that routes each protocol's `model` to the upstream."""

    name: str

    @abstractmethod
    def command(self, port: int, upstream: Upstream) -> Command: ...

    def supports(self, workload: Workload) -> bool:
        return True

    def start(self, upstream: Upstream) -> AbstractAsyncContextManager[Server]:
        return serve(self.name, self.command(free_port(), upstream))

    async def target(self, server: Server, workload: Workload) -> Target:
        """Make the running gateway ready for a workload."""
        return Target(self.name, server, bearer(GATEWAY_KEY))


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}
