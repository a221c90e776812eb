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
from loregate.protocols.neutral import Message, Reasoning, Text
from loregate.sealed import unseal
from loregate.storage.ledger import Quote, Row


class Entry(Struct, omit_defaults=True):
    """What one turn added, and what it was the first to take away."""

    notice: str | None = None
    recalled: list[str] = []  # memory ids, in the order of their lines
    inline: bool = False  # the block was joined to the user's text, as that was a plain string
    tools: bool = False  # the gateway's tools were first offered
    rounds: bool = False  # there were hidden rounds, though erasure may since have taken them
    read: list[str] = []  # the memories that those showed the model
    omitted: list[str] = []  # see `_omission`
    cut: list[bytes] = []  # hashes of reasoning

    def __bool__(self) -> bool:
        return bool(self.notice or self.recalled or self.tools or self.rounds or self.omitted or self.cut)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


class Hidden(Struct, frozen=True):
    protocol: str
    items: list[Json]  # all of a turn as the provider saw it; it takes the place of the reply that the client saw


_decode = msgspec.json.Decoder(Entry).decode

Found = Mapping[bytes, tuple[Row, Mapping[str, Quote]]]


class Condensed(Struct, frozen=True):
    """A summary that stands for the items before `start`, and so for what the ledger added to them."""

    start: int = 0
    summary: str = ""


WHOLE = Condensed()


class Restored:
    """The client's history with the ledger's entries back in it. `entry` gathers what the newest turn adds."""

    def __init__(
        self, protocol: Protocol, history: History, found: Found, withdrawn: Set[str], condensed: Condensed = WHOLE
    ) -> None:
        self._condensed = condensed
        self._protocol = protocol
        self._history = history
        self._items = list(history.items)
        self._rounds: dict[int, tuple[int, list[Json]]] = {}  # by where a reply starts: its end, and what replaces it
        self.entry = Entry()
        self.hidden: list[Json] = []  # the newest turn's rounds so far
        self.notice: str | None = None  # the last that the model was given
        self.every_quote: list[Quote] = []  # in their order
        self.new_quotes: dict[str, Quote] = {}
        earlier = [
            (position, _decode(found[hash_][0].entry), *found[hash_])
            for position, hash_ in history.hashes.items()
            if condensed.start <= position != history.newest and hash_ in found
        ]
        self.had_tools = any(entry.tools for _, entry, _, _ in earlier)
        self._cut = {hash_ for _, entry, _, _ in earlier for hash_ in entry.cut}
        omitted = {name for _, entry, _, _ in earlier for name in entry.omitted}
        changed_at: list[int] = []

        def keeps(position: int, what: str, allowed: bool) -> bool:
            if (name := _omission(history.hashes[position], what)) not in omitted and not allowed:
                self.entry.omitted.append(name)
                changed_at.append(position)
            return allowed and name not in omitted

        for position, entry, row, quotes in earlier:
            shown = {id_: quote for id_, quote in quotes.items() if id_ not in withdrawn}
            self._append(position, entry, [shown[id_] for id_ in entry.recalled if keeps(position, id_, id_ in shown)])
            if entry.rounds:
                rounds = self._rounds_of(position, row) if all(id_ in shown for id_ in entry.read) else None
                if keeps(position, "rounds", rounds is not None) and rounds:
                    span = history.reply_span(position)
                    self._rounds[span.start] = (span.stop, rounds)
                    self.every_quote += (shown[id_] for id_ in entry.read)
        if changed_at:
            self.cut_reasoning(after=changed_at[0])

    def add(self, notice: str | None, quotes: list[Quote]) -> None:
        """To the newest turn."""
        self.entry.notice, self.entry.recalled = notice, [quote.memory_id for quote in quotes]
        self.entry.inline = isinstance(self._items[self._history.newest].get("content"), str)
        self.new_quotes = {quote.memory_id: quote for quote in quotes}
        self._append(self._history.newest, self.entry, quotes)

    def add_round(self, items: list[Json], read: list[Quote], wrote: list[str]) -> None:
        """Naming a memory that a call wrote lets its erasure find the call."""
        self.entry.rounds = True
        self.entry.read += (quote.memory_id for quote in read)
        self.every_quote += read
        for quote in (*read, *(Quote(memory_id, 0, "") for memory_id in wrote)):
            if not (named := self.new_quotes.get(quote.memory_id)) or not named.line:
                self.new_quotes[quote.memory_id] = quote
        self._protocol.extend(self.hidden, items)

    def cut_reasoning(self, after: int = -1) -> bool:
        """Drop, now and in later turns, the reasoning that follows a position. False if there is none left."""
        rounds = [item for start, (_, items) in self._rounds.items() if start > after for item in items]
        messages = [*self._history.messages[after + 1 :], *self._protocol.messages([*rounds, *self.hidden])]
        parts = (part for message in messages for part in message.parts)
        hashes = {reasoning_hash(part.native) for part in parts if isinstance(part, Reasoning)} - self._cut
        self._cut |= hashes
        self.entry.cut += sorted(hashes)
        return bool(hashes)

    def items(self) -> list[Json]:
        items: list[Json] = []
        if done := self._condensed.start:
            items = [
                item
                for item, said in zip(self._items[:done], self._history.messages, strict=False)
                if said.role == "system"
            ]
            items += self._protocol.write(Message("user", [Text(block.summary(self._condensed.summary))]))
        for start, (stop, rounds) in self._rounds.items():
            self._protocol.extend(items, self._items[done:start])
            self._protocol.extend(items, rounds)
            done = stop
        self._protocol.extend(items, self._items[done:])
        self._protocol.extend(items, self.hidden)
        return without_reasoning(self._protocol, items, self._cut)

    def _rounds_of(self, position: int, row: Row) -> list[Json] | None:
        """They stand for one reply only: the client may have edited it, or kept a part."""
        if not row.hidden or not self._history.reply_span(position) or row.reply != self._history.reply_hash(position):
            return None
        hidden = unseal(row.hidden, self._history.keys[position], Hidden)
        return hidden.items if hidden.protocol == self._protocol.name else None

    def _append(self, position: int, entry: Entry, quotes: list[Quote]) -> None:
        self.notice = entry.notice or self.notice
        self.every_quote += quotes
        if text := block.render(entry.notice, [quote.line for quote in quotes]):
            self._items[position] = self._protocol.append_text(self._items[position], text, inline=entry.inline)


def without_reasoning(protocol: Protocol, items: list[Json], cut: Set[bytes]) -> list[Json]:
    return protocol.drop_reasoning(items, lambda native: reasoning_hash(native) in cut) if cut else items


def _omission(history: bytes, what: str) -> str:
    """Names one entry's rounds, or its quote of one memory: a later turn may recall the same memory afresh."""
    return f"{history.hex()[:12]}:{what}"
