"""Server-sent events, written and read without the code under test."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    name: str | None
    data: Any  # decoded JSON, or the string "[DONE]"

    def encode(self) -> bytes:
        data = self.data if isinstance(self.data, str) else json.dumps(self.data, ensure_ascii=False)
        return ((f"event: {self.name}\n" if self.name else "") + f"data: {data}\n\n").encode()


def parse_events(stream: bytes) -> list[Event]:
    events = []
    for frame in stream.decode().replace("\r\n", "\n").split("\n\n"):
        lines = [line.partition(":") for line in frame.split("\n")]
        name = next((value.strip() for field, _, value in lines if field == "event"), None)
        if data := "\n".join(value.removeprefix(" ") for field, _, value in lines if field == "data"):
            events.append(Event(name, data if data == "[DONE]" else json.loads(data)))
    return events
