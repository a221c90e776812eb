"""Memories as lines of a prompt: dated, attributed, escaped, and within a budget."""

import re
from collections.abc import Callable, Iterable

from loregate.memory import sentences
from loregate.memory.search import Hit
from loregate.stamps import to_day
from loregate.storage.ledger import Quote
from loregate.storage.memories import Memory, Standing

CHARACTERS_IN_A_TOKEN = 4
SERVICE_KEY_NAME = "Service key"

_SHORTEST_EXCERPT = 120
_TAG_OPENING = re.compile(r"<(?=\s*[/|!?]|\s*loregate|[^\W\d])", re.IGNORECASE)


def size(text: str) -> int:
    """In units of a quarter token. Counting bytes allows for scripts that take a token for each character."""
    return len(text.encode())


def escape(text: str) -> str:
    """On one line, and unable to open or close a tag."""
    return _TAG_OPENING.sub("&lt;", " ".join(text.split()))


def actor_name(memory: Memory) -> str:
    return memory.user_name or memory.user_id or SERVICE_KEY_NAME


def state(memory: Memory | Standing) -> int:
    return 0 if memory.status == "superseded" else memory.fingerprint


def line(memory: Memory, viewer: str, content: str, *notes: str) -> str:
    labels = [to_day(memory.dated), *notes]
    if memory.owner != viewer:
        labels.append(f"from teammate {actor_name(memory)}")
    if memory.secondhand:
        labels.append("said by the assistant" if memory.speaker == "assistant" else "from a tool's result")
    elif memory.verbatim:
        labels.append(f"said by {'the user' if memory.speaker in (None, 'user') else memory.speaker}")
    return escape(f"- [{', '.join(labels).replace(']', ')')}] {content}")


def fit(
    hits: Iterable[Hit], wanted: set[int], tokens: int, render: Callable[[Memory, str], str]
) -> list[tuple[Hit, str]]:
    """As many as the budget holds, in order. A long memory gives its best sentences; pins take half at most."""
    budget = room = tokens * CHARACTERS_IN_A_TOKEN
    fitted: list[tuple[Hit, str]] = []
    for hit in hits:
        free = room - (budget // 2 if hit.rank is None else 0)
        text = render(hit.memory, hit.memory.content)
        share = min(free, max(budget // 2, _SHORTEST_EXCERPT * 2))
        if size(text) >= share:
            overhead = size(render(hit.memory, "")) + 16
            if share - overhead < _SHORTEST_EXCERPT:
                continue
            most = (share - overhead) * len(hit.memory.content) // (size(text) - overhead + 16)
            text = render(hit.memory, sentences.excerpt(hit.memory.content, wanted, most))
        if size(text) < free:
            fitted.append((hit, text))
            room -= size(text) + 1
    return fitted


def quote(memory: Memory, text: str) -> Quote:
    return Quote(memory.id, state(memory), text)
