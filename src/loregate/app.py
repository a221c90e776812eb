"""Builds the object graph, once for each process."""

import gc
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from loregate.access.administration import Administration
from loregate.access.counters import RECOVERY_INTERVAL_S, Counters
from loregate.access.counters.base import UPKEEP_INTERVAL_S, Traffic
from loregate.access.counters.database import DatabaseTraffic
from loregate.access.edge_keyring import EdgeKeyring
from loregate.access.fleet import WATCH_INTERVAL_S, Fleet
from loregate.access.hub import Hub
from loregate.access.keyring import REFRESH_INTERVAL_S, Keyring
from loregate.access.meter import FLUSH_INTERVAL_S, Meter
from loregate.access.sessions import Sessions
from loregate.config import Config
from loregate.errors import StartupError
from loregate.gateway import background
from loregate.gateway.accounting import Accounting
from loregate.gateway.bulk_extraction import BulkExtraction
from loregate.gateway.embeddings import ProviderBackend
from loregate.gateway.erasure import Erasure
from loregate.gateway.extractor import Extractor
from loregate.gateway.hub import HubService
from loregate.gateway.hub_erasures import HubErasures
from loregate.gateway.pipeline import Pipeline
from loregate.gateway.remembering import Remembering
from loregate.gateway.retention import SWEEP_INTERVAL_S, Retention
from loregate.gateway.rounds import Rounds
from loregate.gateway.stored.condenser import Condenser
from loregate.gateway.stored.conversations import Conversations
from loregate.gateway.stored.responses import Responses
from loregate.gateway.stored.threads import Threads
from loregate.gateway.tool_turns import ToolTurns
from loregate.hooks import Hooks
from loregate.logs import configure
from loregate.memory.core import Core
from loregate.memory.embedder import Embedder, LocalBackend
from loregate.memory.entries import Entries
from loregate.memory.importing import Importer
from loregate.memory.local import LocalMemory
from loregate.memory.notes import Notes
from loregate.memory.remote import RemoteMemory
from loregate.providers.catalog import Catalog
from loregate.providers.client import ProviderClient
from loregate.providers.listing import ModelListing
from loregate.providers.prices import Prices
from loregate.server.asgi import App, Message, Receive, Send
from loregate.storage.database import PROBE_INTERVAL_S, Database
from loregate.telemetry.metrics import Metrics
from loregate.tools.external import ExternalTools

if TYPE_CHECKING:
    from loregate.telemetry.traces import Traces

_BACKFILL_INTERVAL_S = 1
_ERASURE_INTERVAL_S = 2
_DELETION_INTERVAL_S = 10


@dataclass(frozen=True)
class Graph:
    """What commands use of the graph, and the two things that a server adds to it."""

    meter: Meter
    embedder: Embedder
    entries: Entries
    importer: Importer
    extraction: BulkExtraction
    erasure: Erasure
    work: Callable[[], list[Coroutine[Any, Any, None]]]
    edge: Callable[[], App]


@asynccontextmanager
async def built(config: Config, environment: Mapping[str, str]) -> AsyncIterator[Graph]:
    """Nothing runs yet, and the embedder is not loaded."""
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(Database.open(config)))
        fleet = Fleet(database, expected=config.workers > 1 or database.shared or bool(config.redis_url))
        stack.push_async_callback(fleet.leave)
        if hub := Hub(config.memory, database, environment) if config.memory.remote_url else None:
            stack.push_async_callback(hub.close)
        keyring = EdgeKeyring(database, hub) if hub else Keyring(database)
        catalog, client = Catalog(config, environment), ProviderClient()
        stack.push_async_callback(client.close)
        hooks, meter = Hooks(config.hooks), Meter(database)
        stack.push_async_callback(meter.flush)
        counters = Counters(database, meter, fleet, _traffic(config, database, keyring.installation.id))
        stack.push_async_callback(counters.close)
        prices = Prices(catalog, config.models)
        metrics = Metrics(database, catalog)
        if traces := open_traces(config):
            stack.callback(traces.close)
        accounting = Accounting(keyring, counters, prices, meter, metrics, traces, log_prompts=config.log_prompts)
        rounds = Rounds(catalog, client, accounting, hooks, keyring.installation.id)

        model = config.memory.embedding_model
        remote = model in catalog.aliases or catalog.names_provider(model)
        embedder = Embedder(model, ProviderBackend(rounds, model) if remote else LocalBackend(model))
        core = stack.enter_context(closing(Core(config.memory, database, embedder, hooks)))
        memory = RemoteMemory(config.memory, database, hooks, hub) if hub else LocalMemory(core)
        entries, importer, erasure = Entries(core), Importer(core), Erasure(database, meter)
        extractor = Extractor(config.memory, database, memory, rounds)
        remembering = Remembering(config.memory, database, memory, keyring.installation.secret, extractor.job_added)
        external = ExternalTools(config.tools, environment)
        stack.push_async_callback(external.close)
        tools = ToolTurns(memory.assistant, external, config)
        pipeline = Pipeline(rounds, keyring, remembering, tools, log_prompts=config.log_prompts)
        condenser = Condenser(config.short_term_memory, database, rounds)
        stack.push_async_callback(condenser.close)
        stored = Responses(database, meter, catalog, client)
        keeps = config.history != "none"
        threads = Threads(config.responses, database, rounds, pipeline, condenser, stored) if keeps else None
        retention = Retention(config, database, memory)

        def work() -> list[Coroutine[Any, Any, None]]:
            tasks = [
                background.every(PROBE_INTERVAL_S, database.probe),
                background.every(REFRESH_INTERVAL_S, keyring.refresh),
                background.every(FLUSH_INTERVAL_S, meter.flush),
                background.every(FLUSH_INTERVAL_S, metrics.flush),
                background.every(UPKEEP_INTERVAL_S, counters.upkeep),
                background.every(RECOVERY_INTERVAL_S, counters.recover),
                background.every(WATCH_INTERVAL_S, fleet.watch),
                background.every(SWEEP_INTERVAL_S, fleet.one_at_a_time(retention.sweep, SWEEP_INTERVAL_S)),
            ]
            if hub and isinstance(memory, RemoteMemory):
                erased = HubErasures(config.memory, database, meter, hub, memory)
                duties = {erased.follow_owners: _ERASURE_INTERVAL_S, erased.follow_memories: _DELETION_INTERVAL_S}
                tasks += [background.every(s, fleet.one_at_a_time(duty, s)) for duty, s in duties.items()]
                tasks.append(extractor.run())
            elif config.memory.enabled:
                backfill = wraps(core.backfill)(lambda: core.backfill(fleet))
                tasks += [embedder.load(), extractor.run(), background.every(_BACKFILL_INTERVAL_S, backfill)]
                tasks.append(background.every(_DELETION_INTERVAL_S, core.release_erased))
            return tasks

        def edge() -> App:
            # FastAPI takes longer to import than most commands take to run.
            from loregate.server import api
            from loregate.server.api.context import Services
            from loregate.server.inference import Inference
            from loregate.server.ui import Dashboard

            services = Services(
                config=config,
                keyring=keyring,
                admin=Administration(database, keyring),
                sessions=Sessions(database),
                meter=meter,
                metrics=metrics,
                erasure=erasure,
                notes=Notes(database),
                entries=entries,
                importer=importer,
                embedder=embedder,
                listing=ModelListing(catalog, client),
                rounds=rounds,
                tools=tools,
                hub=HubService(remembering, rounds),
                responses=stored,
                conversations=Conversations(remembering, keyring),
            )
            others = api.build(services, Dashboard(services))
            return Inference(pipeline, threads, keyring, rounds.via, config.max_body_bytes, metrics, traces, others)

        extraction = BulkExtraction(config.memory, database, memory, rounds, catalog, prices)
        yield Graph(meter, embedder, entries, importer, extraction, erasure, work, edge)


@asynccontextmanager
async def running(config: Config, environment: Mapping[str, str]) -> AsyncIterator[App]:
    async with built(config, environment) as graph, background.running(*graph.work()):
        yield graph.edge()


def open_traces(config: Config) -> Traces | None:
    if not config.traces_url:
        return None
    try:
        from loregate.telemetry.traces import Traces
    except ImportError as error:
        raise StartupError("traces_url: traces need the otel extra: pip install '.[otel]' in the clone") from error
    return Traces(config.traces_url)


def _traffic(config: Config, database: Database, installation_id: str) -> Traffic:
    if not config.redis_url:
        return DatabaseTraffic(database)
    from loregate.access.counters.redis import RedisTraffic  # slow to import

    return RedisTraffic(config.redis_url.get_secret_value(), installation_id)


class Application:
    """The ASGI application. It holds only the configuration until it starts, so it can be sent to a worker process."""

    _app: App

    def __init__(self, config: Config) -> None:
        self._config = config

    def __call__(self, scope: Message, receive: Receive, send: Send) -> Awaitable[None]:
        return self._live(receive, send) if scope["type"] == "lifespan" else self._app(scope, receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        configure(self._config.log_level, self._config.log_format)
        async with running(self._config, os.environ) as self._app:
            gc.freeze()  # or each full collection would walk all that was imported, for a tenth of a second
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})
