"""What a turn is given: corrections to what the conversation already holds, pins, and the relevant memories."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from loregate.memory import lines, sentences
from loregate.memory.query import Query
from loregate.memory.search import Hit, Scope, Searcher
from loregate.stamps import now
from loregate.storage import Connection, memories
from loregate.storage.ledger import Quote
from loregate.storage.memories import Memory, Standing
from loregate.storage.view import View

MOST_MEMORIES = 10
_SPARE = 4  # for hits that turn out to be words of this very conversation
_CORRECTION_CHARACTERS = 400


class Context(Struct, frozen=True):
    """What the request has already."""

    quoted: Mapping[str, int] = {}  # memory ids, each with its `lines.state` at the time
    holds: Callable[[str], bool] = lambda _: False  # whether the user has said these very words in it
    before: str = ""  # what the user said in the turn before
    as_of: int | None = None
    states: Mapping[str, int] = {}  # from this request's `Review`


class Review(NamedTuple):
    """Of a conversation's memories."""

    withdrawn: set[str]  # those that the caller may no longer recall
    states: Mapping[str, int]  # the present `lines.state` of the others, where it is known


class Recalled(Struct, frozen=True):
    quotes: list[Quote] = []
    hits: list[Hit] = []  # one for each of the quotes that is no correction, and those come last
    ids: list[str] = []  # of those
    by_keyword_only: bool = False


def recall(
    connection: Connection, searcher: Searcher, view: View, queries: Sequence[Query], context: Context, tokens: int
) -> Recalled:
    """The queries are readings of one message, its own words first."""
    query, *others = queries
    doubtful = {id_: state for id_, state in context.quoted.items() if context.states.get(id_) != state}
    corrections, successors = _corrections(connection, view, doubtful)
    scope = Scope(as_of=context.as_of, for_model=True, unasked=True)
    limit = MOST_MEMORIES + _SPARE if query.focus else 0
    found = [hit for each in (query, *others) for hit in searcher.search(connection, view, each, limit, scope)]
    if others:
        found.sort(key=lambda hit: -hit.rank.score if hit.rank else -math.inf)
        found = list({hit.memory.id: hit for hit in found}.values())
    seen = set(context.quoted.values())
    fresh, places = [], MOST_MEMORIES
    for hit in [*(Hit(memory, None) for memory in successors), *found]:
        memory = hit.memory
        if memory.verbatim and context.holds(memory.content):
            continue
        # What the conversation has keeps its place, or asking again would bring in the next ten, and the next.
        places -= hit.rank is not None
        if places >= 0 and memory.id not in context.quoted and memory.fingerprint not in seen:
            seen.add(memory.fingerprint)
            fresh.append(hit)
    fitted = lines.fit(fresh, set(query.words), tokens, lambda memory, text: lines.line(memory, view.owner, text))
    quotes = [lines.quote(hit.memory, text) for hit, text in fitted]
    hits = [hit for hit, _ in fitted]
    return Recalled([*corrections, *quotes], hits, [hit.memory.id for hit in hits], by_keyword_only=query.unembedded)


def review(connection: Connection, view: View, ids: list[str]) -> Review:
    """One that has no row but is still quoted was pending, and has been extracted: erasing deletes the quote too."""
    standing = memories.standing(connection, view, ids)
    states = {memory.id: lines.state(memory) for memory in standing if recallable(memory, view)}
    return Review(memories.existing(connection, [id_ for id_ in ids if id_ not in states]), states)


def recallable(memory: Memory | Standing, view: View) -> bool:
    expired = memory.status != "pending" and memory.expires_at is not None and memory.expires_at <= now()
    return memory.status != "forgotten" and not expired and not (memory.pinned and memory.owner != view.owner)


def _corrections(connection: Connection, view: View, quoted: Mapping[str, int]) -> tuple[list[Quote], list[Memory]]:
    """A line for each memory that has changed since it was quoted, and the memories that took their places."""
    known = memories.standing(connection, view, list(quoted))
    ids = [each.id for each in known if lines.state(each) != quoted[each.id] and recallable(each, view)]
    changed = memories.by_id(connection, view, ids)
    corrections = []
    for memory in changed[:MOST_MEMORIES]:
        note = "no longer true" if memory.status == "superseded" else "corrects an earlier note"
        text = sentences.excerpt(memory.content, set(), _CORRECTION_CHARACTERS)
        corrections.append(lines.quote(memory, lines.line(memory, view.owner, text, note)))
    later = memories.by_id(connection, view, [memory.superseded_by for memory in changed if memory.superseded_by])
    return corrections, [memory for memory in later if memory.status == "active" and recallable(memory, view)]
