"""Users who keep saving and talking whatever happens to the gateway, and a check of what it promised them."""

import itertools
import re
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random
from typing import Self

import httpx2

from tests.support.caller import Caller
from tests.support.conversation import memory_header
from tests.support.gateway import Gateway
from tests.support.provider import Provider
from tests.support.recorded import Recorded
from tests.support.replies import Fact, facts_json
from tests.support.waiting import eventually
from tests.support.wire import PROTOCOLS

_MARK = re.compile(r"Zq[0-9a-f]{10}")
_WORDINGS = ("{}", "At work, {}", "As things stand, {}", "For now, {}", "These days, {}")


def extract_everything(provider: Provider) -> None:
    """In other words each time, so that a turn that is applied twice cannot pass for one fact."""
    asked: Counter[str] = Counter()

    def respond(request: Recorded) -> str:
        said = [turn["user"] for turn in request.turns]
        asked.update(said)
        return facts_json(*(Fact(_WORDINGS[(asked[text] - 1) % len(_WORDINGS)].format(text), text) for text in said))

    provider.extraction.always(respond)
    provider.chat.always("Noted.")


@dataclass(frozen=True)
class Audit:
    memories: int  # acknowledged
    turns: int  # finished
    lost: list[str]
    repeated: list[str]


class Load:
    """A thread for each caller. A turn that was cut off is sent again, as an SDK would."""

    def __init__(self, callers: list[Caller], pause_s: float = 0.02) -> None:
        self.callers, self._pause_s = callers, pause_s
        self.memories: list[str] = []
        self.turns: list[str] = []
        self.answers: list[tuple[str, int, dict[str, str]]] = []  # "memory" or "turn", status, memory header
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(len(callers))

    def __enter__(self) -> Self:
        self._running = [self._threads.submit(self._run, *each) for each in enumerate(self.callers)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._threads.shutdown()
        for each in self._running:
            each.result()

    def wait_for_turns(self, count: int) -> None:
        """Until this many more have been saved."""
        wanted = len(self.turns) + count
        eventually(lambda: len(self.turns) >= wanted, f"{count} more turns to be saved")

    def audit(self) -> Audit:
        found: Counter[str] = Counter()
        for caller in self.callers:
            caller.drain()
            assert not caller.jobs()["failed"], caller.jobs()
            found.update(mark for line in caller.export() for mark in _MARK.findall(line.get("content", "")))
        lost = [mark for mark in self.memories + self.turns if not found[mark]]
        return Audit(len(self.memories), len(self.turns), lost, [mark for mark in found if found[mark] > 1])

    def _run(self, seed: int, caller: Caller) -> None:
        random = Random(seed)
        for number in itertools.count():
            mark = f"Zq{uuid.uuid4().hex[:10]}"
            text = f"project {mark} uses staging port {random.randint(1000, 9999)}"
            if number % 3 == 0:
                if self._send("memory", caller.http.post, "/memory/v2/entries", json={"content": text}) is not None:
                    self.memories.append(mark)
            else:
                way = random.choice(list(PROTOCOLS)), random.random() < 0.5
                while (memory := self._send("turn", caller.post, text, *way)) is None and not self._stopping.is_set():
                    pass
                if memory and memory["recall"] == memory["store"] == "active":
                    self.turns.append(mark)
            if self._stopping.is_set():
                return

    def _send(self, kind: str, post: Callable[..., httpx2.Response], *arguments, **options) -> dict[str, str] | None:
        """The memory header of a success."""
        time.sleep(self._pause_s)
        try:
            response = post(*arguments, **options)
        except httpx2.TransportError:
            time.sleep(0.1)
            return None
        memory = memory_header(response) if "x-loregate-memory" in response.headers else {}
        self.answers.append((kind, response.status_code, memory))
        return memory if response.status_code == 200 else None


def under_kills(gateway: Gateway, provider: Provider, kills: int) -> Audit:
    extract_everything(provider)
    random = Random()
    with Load([gateway.new_user() for _ in range(4)]) as load:
        for _ in range(kills):
            load.wait_for_turns(1)
            time.sleep(random.uniform(0, 0.6))
            gateway.kill()
            gateway.start()
    return load.audit()
