"""Two processes of one installation, each of which a test can address."""

import copy
import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from loregate.config import Config
from loregate.storage.database import Database
from tests.support.caller import NO_MEMORY, Caller, read_until
from tests.support.conversation import http_client
from tests.support.gateway import Gateway
from tests.support.waiting import eventually
from tests.support.wire.base import Json


@contextmanager
def replicas(folder: Path, config: Json, database_url: str) -> Iterator[tuple[Gateway, Gateway]]:
    with (
        Gateway(folder / "one", config, database_url=database_url) as one,
        Gateway(folder / "other", config, database_url=database_url) as other,
    ):
        with ThreadPoolExecutor() as threads:
            list(threads.map(Gateway.start, (one, other)))
        try:
            yield one, other
        finally:
            print(one.output, other.output)


def at(gateway: Gateway, caller: Caller) -> Caller:
    """The same key, at another process."""
    moved = copy.copy(caller)
    moved.url, moved.http = gateway.url, http_client(base_url=gateway.url, headers=caller.http.headers)
    return moved


def statuses(*callers: Caller) -> list[int]:
    return [caller.post("Hello", model="priced", headers=NO_MEMORY).status_code for caller in callers]


def workers_of(gateway: Gateway) -> list[psutil.Process]:
    """Once there are two that serve."""
    eventually(lambda: gateway.sql("SELECT count(*) FROM leases WHERE name = holder")[0][0] >= 2, "both workers")
    children = psutil.Process(gateway.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


@contextmanager
def each_worker(gateway: Gateway) -> Iterator[list[Gateway]]:
    """Workers share a port, so each gets a relay, which connects while the other worker is paused."""
    connecting = threading.Lock()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.socket() as onward:
                with connecting:
                    self.server.other.suspend()
                    try:
                        eventually(lambda: self.server.other.status() == psutil.STATUS_STOPPED, "the pause")
                        onward.connect(("127.0.0.1", gateway.port))
                        onward.sendall(b"GET /health/live HTTP/1.1\r\nhost: gateway\r\n\r\n")
                        read_until(iter(lambda: onward.recv(4096), b""), b"}")
                    finally:
                        self.server.other.resume()
                peers = {self.request: onward, onward: self.request}
                while data := (source := select.select(list(peers), [], [])[0][0]).recv(65536):
                    peers[source].sendall(data)

    with ExitStack() as stack:
        views = []
        for other in workers_of(gateway):
            relay = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay))
            relay.other, relay.daemon_threads = other, True
            threading.Thread(target=relay.serve_forever, args=[0.05]).start()
            stack.callback(relay.shutdown)
            views.append(view := copy.copy(gateway))
            view.url = f"http://127.0.0.1:{relay.server_address[1]}"
            view.admin = at(view, gateway.admin)
        yield views


@contextmanager
def paused(gateway: Gateway) -> Iterator[None]:
    """Outside any transaction, whose lock it would keep."""
    process = psutil.Process(gateway.process.pid)
    with closing(Database.open(Config(database_url=gateway.database_url))) as database, database.writing():
        process.suspend()
    try:
        yield
    finally:
        process.resume()
