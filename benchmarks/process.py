"""A child process that serves HTTP on loopback: starting it, measuring it and stopping it."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import psutil

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 120
STOP_TIMEOUT_SECONDS = 10


class BenchmarkError(Exception):
    """The run cannot give a figure worth reporting."""


@contextmanager
def reported() -> Iterator[None]:
    """A `BenchmarkError` ends the command with its message, and no traceback."""
    try:
        yield
    except BenchmarkError as error:
        sys.exit(str(error))


@dataclass(frozen=True)
class Command:
    """How to start a server. It runs in a temporary directory that holds `files`, and is also its home."""

    argv: Sequence[str]
    port: int
    ready_path: str
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    started_at: float  # by time.perf_counter

    def cpu_seconds(self) -> float:
        """User and system time of the process tree, with that of children that have ended."""
        times = [process.cpu_times() for process in _tree(self.process)]
        return sum(t.user + t.system + t.children_user + t.children_system for t in times)

    def rss_bytes(self) -> int:
        return sum(process.memory_info().rss for process in _tree(self.process))


async def answer_to(what: str, request: AbstractAsyncContextManager[aiohttp.ClientResponse]) -> dict[str, Any]:
    async with request as response:
        if not response.ok:
            raise BenchmarkError(f"{what}: status {response.status}: {await response.text():.500}")
        return await response.json()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def serve(name: str, command: Command) -> AsyncIterator[Server]:
    """Run a server until the block ends. It inherits no environment, so no real key or proxy can reach it."""
    with tempfile.TemporaryDirectory(prefix="benchmark-") as home:
        for filename, text in command.files.items():
            Path(home, filename).write_text(text)
        log = Path(home, "output.log")
        env = {"PATH": os.defpath, "HOME": home, "LANG": "C.UTF-8", **command.env}
        started_at = time.perf_counter()
        with log.open("wb") as output:
            process = psutil.Popen(
                command.argv, cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            url = f"http://{HOST}:{command.port}"
            if not await _becomes_ready(process, url + command.ready_path):
                tail = log.read_text(errors="replace")[-3000:]
                raise BenchmarkError(f"{name} did not become ready. Its output ends:\n{tail}")
            yield Server(url, process, started_at)
        finally:
            _stop(process)


async def _becomes_ready(process: psutil.Popen, url: str) -> bool:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with http.get(url) as response:
                    if response.status == 200:
                        return True
            await asyncio.sleep(0.02)
    return False


def _tree(root: psutil.Process) -> list[psutil.Process]:
    return [root, *root.children(recursive=True)]


def _stop(root: psutil.Popen) -> None:
    if root.poll() is not None:
        return
    processes = _tree(root)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    _, alive = psutil.wait_procs(processes, timeout=STOP_TIMEOUT_SECONDS)
    for process in alive:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(alive, timeout=STOP_TIMEOUT_SECONDS)
