"""Every feature through the interface that users call, on a usual input and on one ten times as large.

The figure is the median time at the client. It includes the tests' scripted provider, which is slow with large inputs,
so the first row shows what that and the plain relay take. Work should grow no more than tenfold.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import facts, inputs
from benchmarks.table import Row, markdown
from benchmarks.tools import MILLISECONDS
from loregate.memory.models import load_model
from tests.support.caller import NO_MEMORY, Caller, ok
from tests.support.dashboard import Visitor
from tests.support.gateway import EMBEDDING_MODEL, Gateway, config_for
from tests.support.memory_calls import MEMORY, calling, search
from tests.support.provider import Provider
from tests.support.services import Postgres
from tests.support.wire import PATHS, PROTOCOLS

MEMORIES, MESSAGES, MESSAGE_CHARACTERS, TURNS, CALLS = 500, 21, 1000, 20, 2
REPEATS = 9
SIZES = {"": 1, ", ten times": 10}

Figure = tuple[str, float]
questions = facts.questions()


def timed(title: str, work: Callable[[], object], repeats: int = REPEATS) -> Figure:
    samples = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        samples.append(time.perf_counter() - started)
    return title, median(samples)


def succeeded(response):
    assert response.is_success, f"{response.request.url.path}: {response.status_code} {response.text:.300}"
    return response


def chats(provider: Provider, user: Caller, scale: int) -> Iterator[Figure]:
    count = (MESSAGES - 1) * scale + 1
    history = inputs.conversation(Random(inputs.SEED), count, count * MESSAGE_CHARACTERS)[:-1]

    def ask(protocol: str, model: str, **headers: str) -> None:
        conversation = user.conversation(protocol, True, model=model)
        conversation.history = list(history)
        reply = succeeded(user.http.post(PATHS[protocol], json=conversation.body(next(questions)), headers=headers))
        assert headers or "recall=active; store=active" in reply.headers["x-loregate-memory"]

    yield timed(f"plain relay, {MESSAGES} messages", partial(ask, "chat", "mock/small", **NO_MEMORY))
    for protocol in PROTOCOLS:
        yield timed(f"{protocol}, memory on", partial(ask, protocol, "mock/small"))
    for protocol, spoken in (("messages", "chat"), ("responses", "messages"), ("chat", "responses")):
        yield timed(f"{protocol} translated to {spoken}", partial(ask, protocol, f"only-{spoken}/small"))

    def use_tools() -> None:
        provider.chat.queue(calling(*(search(next(questions)) for _ in range(CALLS * scale))))
        ok(user.post(next(questions), tools=[MEMORY]))

    yield timed(f"tool loop, {CALLS} searches", use_tools)


def stored(user: Caller, scale: int) -> Iterator[Figure]:
    state = {"previous_response_id": None}

    def go_on(**fields: object) -> str:
        body = {"model": "mock/small", "input": next(questions), **fields}
        return ok(user.http.post("/v1/responses", json=body))["id"]

    for _ in range(TURNS * scale):
        state["previous_response_id"] = go_on(**state)
    yield timed(f"follow-up on a chain of {TURNS}", lambda: go_on(**state))
    conversation = ok(user.http.post("/v1/conversations", json={}))["id"]
    route = f"/v1/conversations/{conversation}/items"
    add = partial(user.http.post, route, headers=NO_MEMORY)
    for _ in range(2 * scale):
        ok(add(json={"items": inputs.conversation(Random(inputs.SEED), TURNS, TURNS * 200)}))
    yield timed(f"turn in a conversation of {2 * TURNS} items", partial(go_on, conversation=conversation))
    yield timed("page of its items", lambda: ok(user.http.get(route)))


def memory_api(user: Caller, scale: int) -> Iterator[Figure]:
    lines = "\n".join(json.dumps({"content": text}) for text in facts.facts(MEMORIES * scale))
    yield timed(f"import of {MEMORIES}", lambda: ok(user.http.post("/memory/v2/import", content=lines, timeout=600)), 1)
    yield timed("add", lambda: user.remember(next(questions)))
    yield timed("list", user.entries)
    yield timed("search", lambda: user.search(next(questions)))
    doomed = iter(user.entries())
    yield timed("delete", lambda: succeeded(user.http.delete(f"/memory/v2/entries/{next(doomed)['memory_id']}")))
    yield timed("export", lambda: succeeded(user.http.get("/memory/v2/export")), 3)

    def call_over_mcp() -> None:
        call = {"name": "memory_search", "arguments": {"query": next(questions)}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        answer = ok(user.http.post("/mcp", json=body, headers={"accept": "application/json, text/event-stream"}))
        assert not answer["result"].get("isError")

    yield timed("search over MCP", call_over_mcp)


def front_ends(gateway: Gateway, user: Caller) -> Iterator[Figure]:
    visitor = Visitor(gateway.url, user.key)
    yield timed("dashboard: memories", lambda: visitor.page("/memory/"))
    yield timed("dashboard: search", lambda: visitor.page("/memory/", q=next(questions)))
    site = ["--user", user.id, "--data-dir", str(gateway.data_dir), "--config", str(gateway.folder / "loregate.toml")]
    for words in (["list"], ["search", "kayak"]):
        command = [sys.executable, "-m", "loregate", "memory", *words, *site]
        run = partial(subprocess.run, command, env=gateway.environment, check=True, capture_output=True)
        yield timed(f"loregate memory {words[0]}", run, 3)


def at_scale(gateway: Gateway, provider: Provider, scale: int) -> Iterator[Figure]:
    user = gateway.new_user()
    yield from memory_api(user, scale)
    yield from front_ends(gateway, user)
    yield from chats(provider, user, scale)
    yield from stored(user, scale)
    yield timed("erase", lambda: ok(user.http.post("/memory/v2/erase", json={"user_id": user.id})), 1)


def measure(database_url: str | None) -> Iterator[tuple[str, Figure]]:
    with tempfile.TemporaryDirectory() as folder, Provider() as provider:
        provider.chat.always("Noted.")
        config = config_for(
            provider,
            providers={f"only-{name}": provider.config(protocols=[name]) for name in PROTOCOLS},
            memory={"extraction_delay_ms": 86_400_000},
        )
        with Gateway(Path(folder), config, database_url=database_url) as gateway:
            gateway.start()
            try:
                for size, scale in SIZES.items():
                    yield from ((size, figure) for figure in at_scale(gateway, provider, scale))
            except AssertionError as error:
                sys.exit(f"{error}\n{gateway.output[-5000:]}")


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__).parse_args()
    load_model(EMBEDDING_MODEL)
    figures: dict[str, dict[str, float]] = {}
    with Postgres() as postgres:
        databases = {"SQLite": None, "PostgreSQL": postgres.new_database()}
        for name, url in databases.items():
            print(f"Measuring on {name}", file=sys.stderr)
            for size, (title, seconds) in measure(url):
                figures.setdefault(title, {})[name + size] = seconds
    rows = [Row(title, MILLISECONDS, values) for title, values in figures.items()]
    print(markdown([name + size for name in databases for size in SIZES], rows, ratios=False))


if __name__ == "__main__":
    main()
