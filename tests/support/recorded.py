"""A request as the provider saw it, with views of it that are the same for every protocol."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tests.support.wire import WIRES
from tests.support.wire.base import Json, text_of

MEMORY_BLOCK = re.compile(r"<loregate-memory\b.*?</loregate-memory>", re.DOTALL)


@dataclass
class Recorded:
    protocol: str
    path: str
    query: str
    headers: dict[str, str]  # names in lower case
    raw: bytes
    status: int | None = None
    sent: bytes = b""  # the body that the provider answered with
    hung_up: bool = False  # the caller left before the answer was complete

    @cached_property
    def json(self) -> Json:
        return json.loads(self.raw)

    @property
    def text(self) -> str:
        """The whole body, for asking whether some words went upstream at all."""
        return json.dumps(self.json, ensure_ascii=False)

    @property
    def items(self) -> list[Json]:
        """The history in the protocol's own shape, with all content as lists of blocks."""
        return WIRES[self.protocol].items(self.json)

    @property
    def system(self) -> str:
        return WIRES[self.protocol].system(self.json)

    @property
    def user_texts(self) -> list[str]:
        """Each user turn that has text."""
        return [text for item in self.items if item.get("role") == "user" and (text := text_of(item["content"]))]

    @property
    def newest_user_text(self) -> str:
        return (self.user_texts or [""])[-1]

    @property
    def memory_block(self) -> str:
        """What the gateway added to the newest user turn, or ""."""
        return "\n".join(MEMORY_BLOCK.findall(self.newest_user_text))

    @property
    def tool_names(self) -> list[str]:
        return [tool.get("function", tool).get("name") or tool["type"] for tool in self.json.get("tools") or []]

    @property
    def cap(self) -> int | None:
        """The most tokens that the model may write."""
        names = ("max_completion_tokens", "max_output_tokens", "max_tokens")
        return next((self.json[name] for name in names if name in self.json), None)

    @property
    def tool_choice(self) -> str:
        """Such as "auto" or "none"; for a named tool, the protocol's word for that."""
        choice = self.json.get("tool_choice", "auto")
        return choice if isinstance(choice, str) else choice["type"]

    @property
    def tool_results(self) -> dict[str, str]:
        return WIRES[self.protocol].tool_results(self.json)

    @property
    def prefix(self) -> list[Any]:
        """System prompt, tools and history as a prompt cache compares them."""
        return WIRES[self.protocol].prefix(self.json)

    def starts_with(self, earlier: Recorded) -> bool:
        return self.prefix[: len(earlier.prefix)] == earlier.prefix

    @property
    def turns(self) -> list[Json]:
        """Of an extraction: the turns to extract from."""
        return json.loads(self.newest_user_text)["turns"]

    @property
    def known(self) -> dict[str, int]:
        """Of an extraction: the id of each related memory, by its text."""
        return {item["fact"]: item["id"] for item in json.loads(self.newest_user_text)["known"]}
