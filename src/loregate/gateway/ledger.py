"""The ledger: what the gateway added to each turn, so that it can be put back when the client resends the history.

Invariant: within a conversation, each upstream request starts with the previous one and its reply, cache markers aside.

It gives way only to permissions and erasure. A memory that may no longer be shown is left out for good, and with it
the reasoning that followed, which the provider has bound to the text before it.
"""

from collections.abc import Mapping, Set

import msgspec
from msgspec import Struct

from loregate.gateway import block
from loregate.gateway.history import History, reasoning_hash
from loregate.protocols.base import Protocol
from loregate.protocols.body import Json
from loregate.protocols.neutral import Reasoning
from loregate.storage.ledger import Quote, Row


class Entry(Struct, omit_defaults=True):
    """What one turn added, and what it was the first to take away."""

    notice: str | None = None
    recalled: list[str] = []  # memory ids, in the order of their lines
    inline: bool = False  # the block was joined to the user's text, as that was a plain string
    omitted: list[str] = []  # see `_omission`
    cut: list[bytes] = []  # hashes of reasoning

    def __bool__(self) -> bool:
        return bool(self.notice or self.recalled or self.omitted or self.cut)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


_decode = msgspec.json.Decoder(Entry).decode

Found = Mapping[bytes, tuple[Row, Mapping[str, Quote]]]


class Restored:
    """The client's history with the ledger's entries back in it. `entry` gathers what the newest turn adds."""

    def __init__(self, protocol: Protocol, history: History, found: Found, withdrawn: Set[str]) -> None:
        self._protocol = protocol
        self._history = history
        self._items = list(history.items)
        self.entry = Entry()
        self.notice: str | None = None  # the last that the model was given
        self.every_quote: list[Quote] = []  # in their order
        self.new_quotes: list[Quote] = []

        earlier = [
            (position, _decode(found[hash_][0].entry), found[hash_][1])
            for position, hash_ in history.hashes.items()
            if position != history.newest and hash_ in found
        ]
        self._cut = {hash_ for _, entry, _ in earlier for hash_ in entry.cut}
        omitted = {name for _, entry, _ in earlier for name in entry.omitted}
        for position, entry, quotes in earlier:
            kept = []
            for memory_id in entry.recalled:
                if (name := _omission(history.hashes[position], memory_id)) in omitted:
                    continue
                if memory_id in quotes and memory_id not in withdrawn:
                    kept.append(quotes[memory_id])
                else:
                    self.entry.omitted.append(name)
                    self.cut_reasoning(after=position)
            self._append(position, entry, kept)

    def add(self, notice: str | None, quotes: list[Quote]) -> None:
        """To the newest turn."""
        self.entry.notice, self.entry.recalled = notice, [quote.memory_id for quote in quotes]
        self.entry.inline = isinstance(self._items[self._history.newest].get("content"), str)
        self.new_quotes = quotes
        self._append(self._history.newest, self.entry, quotes)

    def cut_reasoning(self, after: int = -1) -> bool:
        """Drop, now and in later turns, the reasoning that follows a position. False if there is none left."""
        parts = (part for message in self._history.messages[after + 1 :] for part in message.parts)
        hashes = {reasoning_hash(part.native) for part in parts if isinstance(part, Reasoning)} - self._cut
        self._cut |= hashes
        self.entry.cut += sorted(hashes)
        return bool(hashes)

    def items(self) -> list[Json]:
        return without_reasoning(self._protocol, self._items, self._cut)

    def _append(self, position: int, entry: Entry, quotes: list[Quote]) -> None:
        self.notice = entry.notice or self.notice
        self.every_quote += quotes
        if text := block.render(entry.notice, [quote.line for quote in quotes]):
            self._items[position] = self._protocol.append_text(self._items[position], text, inline=entry.inline)


def without_reasoning(protocol: Protocol, items: list[Json], cut: Set[bytes]) -> list[Json]:
    return protocol.drop_reasoning(items, lambda native: reasoning_hash(native) in cut) if cut else items


def _omission(history: bytes, memory_id: str) -> str:
    """Names one entry's quote of one memory: a later turn may recall the same memory afresh."""
    return f"{history.hex()[:12]}:{memory_id}"
