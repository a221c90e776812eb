"""When a line of an import is one that is already there.

A line's id is a function of the line, so a second import of it, even at the same moment, meets the first in the
database. Ids carry a mark of their space, so no line can take or point at the id of another's memory.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

from cachetools import LRUCache
from msgspec import structs

from loregate.memory import records
from loregate.memory.importing_lines import Line
from loregate.storage import Connection, memories
from loregate.storage.memories import Memory
from loregate.storage.view import View

# How many different lines back a repeated turn is still told from its first saying.
_REMEMBERED = 100_000
_OUR_ID = re.compile(r"(mem_[0-9a-f]{27})(?:_[0-9a-f]{12})?")


class Identities:
    """Of one import's lines, which must come in order."""

    def __init__(self, secret: bytes) -> None:
        self._key = hashlib.sha256(b"import" + secret).digest()  # an id outlives its memory, and must not betray it
        self._seen: LRUCache[str, int] = LRUCache(_REMEMBERED)

    def named(self, line: Line) -> Line | None:
        """The line with its ids, or None where it only repeats an earlier one."""
        form, memory = line.form, line.memory
        space = f"_{self._digest(memory.owner, memory.subject)[:12]}"
        said = (memory.fingerprint, memory.occurred_at, memory.speaker, memory.status, memory.verbatim)
        if form.memory_id:
            stem = self._stem(form.memory_id)
        elif memory.verbatim:
            stem = self._digest(*said, memory.conversation)
        else:
            kept = (memory.shared_with, memory.private, memory.pinned, form.expires_at)
            stem = self._digest(*said, *kept, memory.key, memory.scope)
        earlier = self._seen.get(stem + space, 0)
        self._seen[stem + space] = earlier + 1
        if earlier and (form.memory_id or not memory.verbatim):
            return None
        id_ = (stem if form.memory_id else f"mem_{self._digest(stem, earlier)}") + space
        successor = self._stem(form.superseded_by) + space if form.superseded_by else None
        return structs.replace(line, memory=structs.replace(memory, id=id_, superseded_by=successor))

    def _stem(self, given: str) -> str:
        ours = _OUR_ID.fullmatch(given)
        return ours[1] if ours else f"mem_{self._digest(given)}"

    def _digest(self, *parts: object) -> str:
        return hashlib.blake2b(repr(parts).encode(), key=self._key, digest_size=16).hexdigest()[:27]


def unknown(connection: Connection, lines: Sequence[Line]) -> list[Line]:
    """Those that would add something, in order. A link to a successor that is still there is pointed at it."""
    spaces: defaultdict[View, list[Line]] = defaultdict(list)
    for line in lines:
        spaces[records.own_space(line.memory)].append(line)
    new = [line for view, theirs in spaces.items() for line in _unknown_in(connection, view, theirs)]
    return sorted(new, key=lambda line: line.number)


def is_statement(line: Line) -> bool:
    """A fact as a person would add it, and not a turn or a record with a past of its own."""
    return not line.form.memory_id and not line.memory.verbatim and line.memory.status == "active"


def _unknown_in(connection: Connection, view: View, lines: list[Line]) -> list[Line]:
    ids = {id_ for line in lines for id_ in (*_names(line), *_successors(line))}
    present = {memory.id for memory in memories.by_id(connection, view, list(ids))}
    alike: defaultdict[int, list[Memory]] = defaultdict(list)
    for old in memories.by_fingerprint(connection, view, [ln.memory.fingerprint for ln in lines if is_statement(ln)]):
        alike[old.fingerprint].append(old)
    new = []
    for line in lines:
        memory = line.memory
        if present.intersection(_names(line)):
            continue
        if is_statement(line) and any(_covers(old, memory) for old in alike[memory.fingerprint]):
            continue
        successor = next(iter(present.intersection(_successors(line))), memory.superseded_by)
        new.append(structs.replace(line, memory=structs.replace(memory, superseded_by=successor)))
    return new


def _names(line: Line) -> list[str]:
    return _aliases(line.memory.id, line.form.memory_id)


def _successors(line: Line) -> list[str]:
    return _aliases(line.memory.superseded_by or "", line.form.superseded_by)


def _aliases(id_: str, given: str | None) -> list[str]:
    """As it is imported; as the file has it; as it was before any import."""
    return [id_, given, id_.rpartition("_")[0]] if given else [id_]


def _covers(old: Memory, new: Memory) -> bool:
    if new.key and old.key == new.key and old.status == "superseded":
        return new.occurred_at is None or new.occurred_at < (old.ended_at or 0)
    return (
        records.stands_for(old, new)
        and (old.pinned or not new.pinned)
        and (old.private or not new.private)
        and (old.expires_at is None or (new.expires_at is not None and new.expires_at <= old.expires_at))
        and (bool(new.key) or new.occurred_at in (None, old.occurred_at))
    )
