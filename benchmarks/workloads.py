"""What is sent, and what comes back. To add a row to the table, add an entry to `WORKLOADS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

import msgspec

from benchmarks import inputs
from benchmarks.upstream import Script
from benchmarks.wire import CHAT, MESSAGES, Protocol

SEED = 1

# Every kind of limit is checked on each request, and none is reached.
LIMITS = {"rpm": 10**9, "tpm": 10**12, "max_concurrent": 10**4, "budget_usd": 1e9, "budget_period": "month"}


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    protocol: Protocol = CHAT
    upstream_protocol: Protocol | None = None  # another one than `protocol` makes the gateway translate
    messages: int = 1
    characters: int = 900  # of all the messages together
    tools: int = 0
    stream: bool = False
    script: Script = field(default_factory=Script)
    fields: Mapping[str, Any] = field(default_factory=dict)  # further fields of each body
    variants: int = 16  # different requests, sent in rotation
    concurrency: int = 8
    seconds: float = 2  # of load for one sample; CPU time is counted in 10 ms ticks, so light loads need longer
    key_options: Mapping[str, Any] = field(default_factory=LIMITS.copy)  # loregate only: fields of POST /admin/keys
    headers: Mapping[str, str] = field(default_factory=dict)  # loregate only

    def bodies(self) -> list[bytes]:
        random = Random(SEED)
        tools = inputs.tools(random, self.tools)
        common = {"model": (self.upstream_protocol or self.protocol).model, "stream": self.stream}
        conversations = (inputs.conversation(random, self.messages, self.characters) for _ in range(self.variants))
        requests = (self.protocol.request(messages, tools) for messages in conversations)
        return [msgspec.json.encode({**common, **request, **self.fields}) for request in requests]


SMALL = Workload("small", "1 KB")

WORKLOADS = (
    SMALL,
    Workload("large", "200 KB, 30 tools", messages=101, characters=156_000, tools=30),
    Workload("burst", "200 chunks at once", stream=True, script=Script(chunks=200)),
    Workload(
        "paced",
        "200 chunks, 10 ms apart",
        stream=True,
        script=Script(chunks=200, gap_ms=10),
        concurrency=16,
        seconds=6,
    ),
    Workload(
        "translated-burst",
        "200 chunks at once, Chat to Messages",
        MESSAGES,
        CHAT,
        stream=True,
        script=Script(chunks=200),
    ),
    Workload(
        "translated-paced",
        "200 chunks, 10 ms apart, Chat to Messages",
        MESSAGES,
        CHAT,
        stream=True,
        script=Script(chunks=200, gap_ms=10),
        concurrency=16,
        seconds=6,
    ),
)
