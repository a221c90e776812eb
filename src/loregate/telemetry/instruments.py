"""The Prometheus metrics, and what each counts."""

import collections
from collections.abc import Iterator, Sequence
from operator import attrgetter

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from loregate.stamps import SECOND, now
from loregate.storage.jobs import Backlog
from loregate.storage.usage import UsageRow
from loregate.underway import Underway

MOST_UNCONFIGURED_MODELS = 50

_OWN_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
_PROVIDER_S = (0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_TOKENS = {kind: attrgetter(f"{kind}_tokens") for kind in ("input", "output", "cached", "cache_write", "reasoning")}
_DEGRADED = ("recall_timeout", "store_unavailable", "no_embedder")


class Instruments:
    def __init__(self, configured_models: set[str]) -> None:
        self._models = configured_models
        self._most_models = len(configured_models) + MOST_UNCONFIGURED_MODELS
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"loregate_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(f"loregate_{name}_seconds", meaning, labels, registry=registry, buckets=buckets)

        by = ("provider", "model", "purpose")
        self._requests = counter("requests", "Inference requests.", "route", "status")
        self._rounds = counter("rounds", "Model calls.", *by, "status")
        self._tokens = counter("tokens", "Tokens of model calls.", *by, "kind")
        self._cost = counter("cost_usd", "Cost of the model calls that have a price.", *by)
        self._round_time = histogram("round", "Length of a model call.", _PROVIDER_S, "provider", "purpose")
        self._overhead = histogram("overhead", "A request's time before its first round and after its last.", _OWN_S)
        self._recall_time = histogram("recall", "Length of a recall.", _OWN_S)
        self._hits = counter("recall_hits", "Recalls that gave at least one memory.")
        self._recalled = counter("recalled_memories", "Memories that recalls gave.")
        self._degraded = counter("degraded_recalls", "Requests whose recall was degraded.", "reason")
        for reason in _DEGRADED:  # an alert on a rate would miss a series' first increase
            self._degraded.labels(reason)

    def count_rounds(self, rows: Sequence[UsageRow]) -> None:
        groups = collections.defaultdict[tuple[str, str, int], list[UsageRow]](list)
        for row in rows:
            groups[row.model, row.purpose, row.status].append(row)
        for (name, purpose, status), alike in groups.items():
            provider, model = self._named(name, served=status < 300)
            self._rounds.labels(provider, model, purpose, status).inc(len(alike))
            self._cost.labels(provider, model, purpose).inc(sum(row.cost_usd or 0 for row in alike))
            for kind, tokens in _TOKENS.items():
                self._tokens.labels(provider, model, purpose, kind).inc(sum(map(tokens, alike)))
            observe = self._round_time.labels(provider, purpose).observe
            for row in alike:
                observe(row.duration_ms / 1000)

    def count_requests(self, requests: Sequence[Underway]) -> None:
        for labels, count in collections.Counter(map(attrgetter("route", "status"), requests)).items():
            self._requests.labels(*labels).inc(count)
        for each in requests:
            if each.answered_at >= each.last_round_ended > 0:
                own = each.first_round_began - each.read_at + each.answered_at - each.last_round_ended
                self._overhead.observe(own / SECOND)
            if recall := each.recall:
                self._recall_time.observe((recall.ended - recall.began) / SECOND)
                self._hits.inc(recall.hits > 0)
                self._recalled.inc(recall.hits)
            if each.degraded:
                self._degraded.labels(each.degraded).inc()

    def exposition(self, backlog: Backlog | None, workers_folder: str | None) -> bytes:
        counted = self._registry
        if workers_folder:
            MultiProcessCollector(counted := CollectorRegistry(), workers_folder)  # type: ignore[no-untyped-call]
        return generate_latest(counted) + generate_latest(_Queue(backlog))

    def _named(self, target: str, *, served: bool) -> tuple[str, str]:
        """A caller can send any name, and some providers serve any, so only the first few get series of their own."""
        if served and len(self._models) < self._most_models:
            self._models.add(target)
        provider, _, model = target.partition("/")
        return provider, model if target in self._models else "other"


class _Queue(Collector):
    """Read from the database, so it is the whole installation's."""

    def __init__(self, backlog: Backlog | None) -> None:
        self._backlog = backlog

    def collect(self) -> Iterator[Metric]:
        backlog = self._backlog
        yield GaugeMetricFamily("loregate_database_up", "Whether the database answered.", int(backlog is not None))
        if backlog:
            age = max(0, now() - backlog.since) / SECOND if backlog.since else 0
            yield GaugeMetricFamily("loregate_queue_depth", "Turns that wait for extraction.", backlog.waiting)
            yield GaugeMetricFamily("loregate_queue_failed", "Turns whose extraction has failed.", backlog.failed)
            yield GaugeMetricFamily("loregate_queue_age_seconds", "How long the oldest turn has waited.", age)
