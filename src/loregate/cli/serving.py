"""`loregate serve`: check what can be checked, prepare the database, say how to connect, and run the server."""

import json
import multiprocessing
import os
import signal
import socket
from contextlib import closing

import uvicorn
from uvicorn.supervisors import Multiprocess

from loregate.access import bootstrap, directory, settings
from loregate.access.bootstrap import FirstKeys
from loregate.app import Application, open_traces
from loregate.config import Config
from loregate.errors import StartupError
from loregate.hooks import Hooks
from loregate.logs import configure
from loregate.providers.catalog import NO_PROVIDER_ADVICE, Catalog
from loregate.storage import schema
from loregate.storage.database import Database
from loregate.telemetry.metrics import shared_by_workers
from loregate.tools.external import ExternalTools


def checked(config: Config) -> Catalog:
    """Making these finds what is wrong with their settings, and connects to nothing."""
    catalog = Catalog(config, os.environ)
    Hooks(config.hooks)
    ExternalTools(config.tools, os.environ)
    if traces := open_traces(config):
        traces.close()
    return catalog


def serve(config: Config, *, memory_on: bool) -> None:
    configure(config.log_level, config.log_format)
    catalog = checked(config)
    # Before the first keys are made: they are shown once, and that should be by a start that works.
    listener = _listen(config)
    admin_key = config.admin_key and config.admin_key.get_secret_value().strip()
    with closing(Database.open(config)) as database:  # one that is in memory lasts only while it is open
        schema.upgrade(database)
        with database.writing() as connection:
            first_keys = bootstrap.prepare(connection, admin_key or None, memory_on=memory_on)
            stored = directory.memory_settings(connection)
        print(_greeting(config, catalog, stored, first_keys), flush=True)
        _run(config, listener)


def _run(config: Config, listener: socket.socket) -> None:
    server = uvicorn.Config(
        Application(config),
        workers=config.workers,
        lifespan="on",
        interface="asgi3",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than clients and load balancers keep theirs, so that they hang up first
        timeout_graceful_shutdown=config.shutdown_timeout_s,
        callback_notify=_stop_if_orphaned,
        timeout_notify=0,
    )
    if config.workers > 1:
        with shared_by_workers():
            _Supervisor(server, sockets=[listener]).run()
    else:
        single = uvicorn.Server(server)
        single.run([listener])
        if not single.started:
            raise StartupError("The gateway did not start: see the messages above.")


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        for listener in self.sockets:  # or new clients would queue on it, unanswered, while streams finish
            listener.close()
        super().terminate_all()


async def _stop_if_orphaned() -> None:
    """A worker whose supervisor was killed would hold the port against the next start."""
    if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


def _listen(config: Config) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        return socket.create_server((config.host, config.port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(f"host, port: cannot listen on {config.host}:{config.port}: {error.strerror}") from error


def _greeting(config: Config, catalog: Catalog, stored: settings.MemorySettings, first_keys: FirstKeys | None) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
        config.host, f"[{config.host}]" if ":" in config.host else config.host
    )
    url = f"http://{host}:{config.port}"
    switches = f"saving {'on' if stored.enabled else 'off'}, recall {'on' if stored.read.enabled else 'off'}"
    lines = [
        f"loregate is at {url}",
        f"  Dashboard: {url}/ui/",
        f"  Providers: {', '.join(catalog.providers) or NO_PROVIDER_ADVICE}",
        f"  Memory:    {switches if config.memory.enabled else 'off (memory.enabled is false)'}",
        f"  Data:      {'as database_url says' if config.database_url else config.data_dir}",
    ]
    if first_keys:
        path, body = _example(catalog)
        lines += ["", "These keys are shown only this once:"]
        lines += [f"  Admin key:    {first_keys.admin}"] if first_keys.admin else []
        lines += [
            f"  Personal key: {first_keys.personal}",
            "",
            "Try it, with a model of the provider's for MODEL:" if '"MODEL"' in body else "Try it:",
            f"  curl {url}/v1{path} -H 'Authorization: Bearer {first_keys.personal}' \\",
            f"    -H 'Content-Type: application/json' -d '{body}'",
        ]
    return "\n".join([*lines, ""])


def _example(catalog: Catalog) -> tuple[str, str]:
    first = next(iter(catalog.providers), "")
    usual = {"openai": "gpt-5-mini", "anthropic": "claude-haiku-4-5"}
    body = {
        "model": next(iter(catalog.aliases), usual.get(first, "MODEL")),
        "messages": [{"role": "user", "content": "Remember that project Lark uses staging port 8764"}],
    }
    if first == "anthropic":
        return "/messages", json.dumps(body | {"max_tokens": 200})
    return "/chat/completions", json.dumps(body)
