"""What is sent, and what comes back. To add a row to the table, add an entry to `WORKLOADS`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle
from random import Random
from typing import Any

import msgspec

from benchmarks import facts, inputs
from benchmarks.inputs import SEED
from benchmarks.upstream import Script
from benchmarks.wire import CHAT, MESSAGES, Json, Protocol

_QUESTION = "@QUESTION@"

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
    memories: int = 0  # loregate only: turns memory on, with this many stored
    pasted: bool = False  # with memories: the question ends a long message, instead of following one
    headers: Mapping[str, str] = field(default_factory=dict)  # loregate only

    def bodies(self) -> Iterator[bytes]:
        """With memory on, no question comes twice: the gateway would have its vector, and would not save it again."""
        variants = cycle([self._body(messages) for messages in self._conversations()])
        if not self.memories:
            return variants
        return (body.replace(_QUESTION.encode(), next(_QUESTIONS).encode()) for body in variants)

    def earlier_turns(self) -> Iterator[bytes]:
        """The requests that led up to each conversation, and so filled its ledger."""
        for messages in self._conversations():
            yield from (
                self._body(messages[:end]) for end in range(1, len(messages) - 1) if messages[end - 1]["role"] == "user"
            )

    def _conversations(self) -> list[list[Json]]:
        random, asked = Random(SEED), facts.questions()
        conversations = [inputs.conversation(random, self.messages, self.characters) for _ in range(self.variants)]
        for messages in conversations if self.memories else ():
            for message in messages[:-1:10]:  # every fifth turn has something to recall
                message["content"] += f"\n{next(asked)}"
            if self.pasted:
                messages[-1]["content"] += f"\n{_QUESTION}"
            else:
                messages[-1:] = [messages[-1] | {"role": "system"}, {"role": "user", "content": _QUESTION}]
        return conversations

    def _body(self, messages: list[Json]) -> bytes:
        request = self.protocol.request(messages, inputs.tools(Random(SEED), self.tools))
        common = {"model": (self.upstream_protocol or self.protocol).model, "stream": self.stream}
        return msgspec.json.encode({**common, **request, **self.fields})


_QUESTIONS = facts.questions()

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
    Workload("memory", "1 KB, memory on", characters=820, memories=10_000),
    Workload("memory-pasted", "1 KB in one message, memory on", characters=850, memories=10_000, pasted=True),
    Workload(
        "agent", "200 KB agent turn, memory on", messages=101, characters=153_000, tools=30, variants=2, memories=10_000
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
