"""Metrics, logs and traces, as an operator's tools receive them."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from loregate.telemetry.instruments import MOST_UNCONFIGURED_MODELS
from tests.support.caller import NO_MEMORY, RECALL_ONLY, Caller, ok
from tests.support.gateway import ADMIN_KEY, PROVIDER_KEY, config_for
from tests.support.replies import Failure, Reply, Usage
from tests.support.waiting import eventually

TOKEN = "made-up-metrics-token"
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
CARELESS_HOOK = """
import warnings
from loregate.hooks import Hook

class Careless(Hook):
    async def before_round(self, round):
        warnings.warn("an old way")
        raise ValueError(round.body)
"""


class Scrape:
    def __init__(self, caller):
        response = caller.http.get("/metrics", headers={"connection": "close"})
        assert response.status_code == 200, response.text
        self.samples = [each for family in text_string_to_metric_families(response.text) for each in family.samples]

    def __call__(self, name, **labels):
        named = (each for each in self.samples if each.name == f"loregate_{name}")
        return sum(each.value for each in named if labels.items() <= each.labels.items())


def test_metrics_are_for_admins(gateway, user):
    assert gateway.http.get("/metrics").status_code == 401
    assert user.http.get("/metrics").status_code == 403


def test_rounds_tokens_and_recalls_are_counted(gateway, user, provider, protocol, stream):
    user.remember("My cat is called Miso")
    provider.chat.queue(Reply("Miso.", usage=Usage(100, 20, cached_tokens=30)))
    before = Scrape(gateway.admin)

    user.ask("What is my cat called?", protocol, stream, headers=RECALL_ONLY)

    def grown(name, **labels):
        return Scrape(gateway.admin)(name, **labels) - before(name, **labels)

    eventually(lambda: grown("requests_total", status="200") == 1, "the request to be counted")
    assert grown("rounds_total", provider="mock", purpose="chat", status="200") == 1
    assert [grown("tokens_total", purpose="chat", kind=kind) for kind in ("input", "output", "cached")] == [100, 20, 30]
    assert grown("recall_seconds_count") == grown("recall_hits_total") == grown("recalled_memories_total") == 1
    assert grown("overhead_seconds_count") == 1
    assert grown("overhead_seconds_sum") > grown("recall_seconds_sum") > 0


def test_the_queue_shows_while_extraction_waits(gateway, user, provider):
    gate = provider.extraction.hold()
    user.ask("My cat is called Miso")
    waiting = Scrape(gateway.admin)
    gate.open()
    user.drain()

    assert waiting("queue_depth") == Scrape(gateway.admin)("queue_depth") + 1
    assert 0 < waiting("queue_age_seconds") < 3600


def test_any_worker_answers_for_all_and_a_token_opens_nothing_else(own_gateway, provider):
    gateway = own_gateway(config_for(provider, workers=2, metrics_token=TOKEN), memory=False).start()
    user, scraper, count = gateway.new_user(), Caller(gateway.url, TOKEN), 4 * MOST_UNCONFIGURED_MODELS

    def ask(number):
        body = {"model": f"mock/m{number}", "messages": [{"role": "user", "content": "Hello"}]}
        ok(user.http.post("/v1/chat/completions", json=body, headers={"connection": "close"}))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(count)))

    eventually(lambda: Scrape(scraper)("rounds_total") == count, "every round to be counted")
    assert {Scrape(scraper)("rounds_total") for _ in range(8)} == {count}
    assert Scrape(scraper)("rounds_total", model="other") >= count - 2 * MOST_UNCONFIGURED_MODELS
    assert scraper.http.get("/admin/keys").status_code == scraper.post("Hello").status_code == 401
    assert Caller(gateway.url, TOKEN + "x").http.get("/metrics").status_code == 401


def test_json_logs_name_the_request_and_hold_no_prompt_memory_or_key(own_gateway, provider, tmp_path):
    (hook := tmp_path / "hook.py").write_text(CARELESS_HOOK)
    settings = {"log_format": "json", "log_level": "debug", "memory": {"embedding_model": str(tmp_path)}}
    gateway = own_gateway(config_for(provider, hooks=[f"{hook}:Careless"], **settings)).start()
    greeting, user = len(gateway.output), gateway.new_user()
    user.remember("My cat is called Miso")

    response = user.post("What is my cat called, Zanzibar?")
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(b"no HTTP\r\n\r\n")
        connection.recv(1)

    output = gateway.output[greeting:]
    lines = [json.loads(line) for line in output.splitlines()]
    (failure,) = (line for line in lines if line["event"] == "a hook failed")
    assert response.status_code == 500
    assert "recalled=1" in response.headers["x-loregate-memory"]
    assert failure["request_id"] == response.headers["x-request-id"]
    assert failure["exception"].endswith("raise ValueError(round.body)\nValueError")
    assert {"uvicorn.error", "py.warnings"} <= {line.get("logger") for line in lines}
    assert [each for each in ("Zanzibar", "Miso", user.key, ADMIN_KEY, PROVIDER_KEY) if each in output] == []
    assert Scrape(gateway.admin)("degraded_recalls_total", reason="no_embedder") == 1


@pytest.fixture
def collector():
    """An OTLP receiver: its URL, and the bodies that it was sent."""
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/traces", bodies
        server.shutdown()


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_traces_continue_the_callers_and_hold_no_content(own_gateway, provider, collector):
    url, bodies = collector
    gateway = own_gateway(config_for(provider, traces_url=url)).start()
    user = gateway.new_user()
    user.remember("My cat is called Miso")
    provider.chat.queue(Reply("Miso.", usage=Usage(100, 20, cached_tokens=30)), Failure(500, "Zanzibar"))

    traced = RECALL_ONLY | {"traceparent": f"00-{TRACE}-{PARENT}-01"}
    user.ask("What is my cat called?", stream=True, model="mock/small", headers=traced)
    user.post("Zanzibar", headers=NO_MEMORY | {"traceparent": "nonsense"})
    gateway.stop()

    exports = [each for body in bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans]
    spans = [span for export in exports for scope in export.scope_spans for span in scope.spans]
    named = {span.name: span for span in spans if span.trace_id.hex() == TRACE}
    request, recall, round_ = named["POST /v1/chat/completions"], named["recall"], named["chat small"]
    assert request.parent_span_id.hex() == PARENT
    assert recall.parent_span_id == round_.parent_span_id == request.span_id
    assert provider.chat.requests[0].headers["traceparent"] == f"00-{TRACE}-{round_.span_id.hex()}-01"
    assert attributes(recall) == {"loregate.recall.memories": 1}
    assert attributes(round_).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "mock"),
        ("gen_ai.request.model", "small"),
        ("gen_ai.usage.input_tokens", 100),
        ("gen_ai.usage.output_tokens", 20),
        ("gen_ai.usage.cache_read.input_tokens", 30),
    }
    assert [attributes(span)["error.type"] for span in spans if span.trace_id.hex() != TRACE] == ["500", "500"]
    assert [each for each in ("Miso", "my cat", "Zanzibar", user.key) if each.encode() in b"".join(bodies)] == []


def test_start_up_imports_neither_library(own_gateway):
    gateway = own_gateway(python_arguments=["-X", "importtime", "-m", "loregate"]).start()

    assert "loregate.telemetry.metrics" in gateway.output
    assert "prometheus_client" not in gateway.output
    assert "opentelemetry.sdk" not in gateway.output
