"""A request's history: its running hash, and its newest turn.

The hash leaves out system messages and reasoning, and whatever clients change in passing: string or block list, how
blocks are grouped into messages, cache markers, key order, null fields and item ids.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec

from loregate.gateway import clients
from loregate.memory.capture import Turn
from loregate.protocols.body import Json
from loregate.protocols.neutral import Media, Message, Opaque, Part, Text, ToolCall, ToolResult

_INCIDENTAL = frozenset(("id", "status", "cache_control", "prompt_cache_breakpoint"))
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class History:
    def __init__(self, items: list[Json], messages: list[Message], seed: bytes) -> None:
        self.items = items
        self.messages = messages
        # For each item of the user's side, by position: the hash of the history through it.
        self.hashes: dict[int, bytes] = {}
        self.keys: dict[int, bytes] = {}  # the hash's other half, which is never stored
        running = hashlib.sha256(seed)
        for position, message in enumerate(messages):
            if message.role != "system":
                for piece in _pieces(message.parts):
                    running.update(b"%c%d:" % (ord(message.role[0]), len(piece)))
                    running.update(piece)
                if message.role == "user":
                    digest = running.digest()
                    self.hashes[position], self.keys[position] = digest[:16], digest[16:]
        self.newest = max(self.hashes, default=-1)

    def reply_span(self, position: int) -> range:
        """The assistant's items that answer the user's item at `position`."""
        start = position + 1
        while start < len(self.messages) and self.messages[start].role == "system":
            start += 1
        end = start
        while end < len(self.messages) and self.messages[end].role == "assistant":
            end += 1
        return range(start, end)

    def reply_hash(self, position: int) -> bytes:
        parts = [part for each in self.reply_span(position) for part in self.messages[each].parts]
        return reply_hash(self.hashes[position], parts)

    @cached_property
    def turns(self) -> list[list[int]]:
        """The positions of the user's side, in the runs that replies separate."""
        runs: list[list[int]] = [[]]
        for position, message in enumerate(self.messages):
            if message.role == "user":
                runs[-1].append(position)
            elif message.role == "assistant" and runs[-1]:
                runs.append([])
        return [run for run in runs if run]

    @cached_property
    def words(self) -> dict[int, str]:
        """What the person wrote, by position."""
        return {position: text for position in self.hashes if (text := clients.human_words(self.messages[position]))}

    @cached_property
    def spoken(self) -> int | None:
        """Where the person's newest words are, unless the newest turn is tool results or boilerplate alone.

        An earlier message of the same run is not new: it may have been sent before, under another policy.
        """
        if not self.turns or not any(isinstance(part, Text) for part in self.messages[self.newest].parts):
            return None
        return next((position for position in reversed(self.turns[-1]) if position in self.words), None)

    @property
    def retold(self) -> bool:
        """Codex, compacting in the middle of a turn, sends the person's words again before the summary."""
        later = () if self.spoken is None else self.messages[self.spoken + 1 :]
        return any(map(clients.holds_summary, later))

    @property
    def conversation(self) -> bytes:
        return self.hashes[min(self.words, default=min(self.hashes))]

    def turn_id(self, position: int) -> str:
        return f"mem_{self.hashes[position].hex()}"

    def to_save(self, position: int, subject: str | None, request_id: str) -> Turn:
        """The person's words at this position, with no reply."""
        earlier = [self.turn_id(each) for each in self.words if each < position]
        return Turn(
            self.turn_id(position),
            earlier,
            self.conversation.hex(),
            subject,
            request_id,
            "",
            self.words[position],
            "",
            [],
        )


def reply_hash(history: bytes, parts: list[Part]) -> bytes:
    """Clients join a reply's texts, or move them before its calls."""
    text = "".join(part.text for part in parts if isinstance(part, Text)).encode().translate(None, b" \t\r\n")
    calls = _pieces(part for part in parts if isinstance(part, ToolCall))
    return hashlib.sha256(b"\0".join([history, text, *calls])).digest()[:16]


def reasoning_hash(native: Json) -> bytes:
    proof = native.get("signature") or native.get("data") or native.get("encrypted_content") or native.get("id")
    return hashlib.sha256(_encode_sorted(proof or native)).digest()[:8]


def _pieces(parts: Iterable[Part]) -> Iterator[bytes]:
    for part in parts:
        if type(part) is Text:
            if text := part.text.strip():
                yield text.encode()
        elif type(part) is ToolCall:
            yield b"%b\0%b\0%b" % (part.id.encode(), part.name.encode(), _arguments(part.arguments))
        elif type(part) is ToolResult:
            yield part.call_id.encode()
            yield from _pieces(part.parts)
        elif type(part) is Media:
            yield part.url.encode()
        elif type(part) is Opaque:
            yield _encode_sorted({k: v for k, v in part.native.items() if v is not None and k not in _INCIDENTAL})


def _arguments(text: str) -> bytes:
    try:
        value: Any = msgspec.json.decode(text or "{}")
        return _encode_sorted(value)
    except ValueError, RecursionError:
        return text.encode()
