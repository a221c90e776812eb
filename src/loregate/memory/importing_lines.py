"""One line of an import: read, checked against what its sender may write, and made into a memory."""

import codecs
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from typing import Any

from msgspec import Struct, structs
from pydantic import ValidationError

from loregate.access.visibility import Grants
from loregate.config import describe
from loregate.errors import Forbidden, LoregateError, TooLarge, Unprocessable
from loregate.fields import stamp
from loregate.memory import records
from loregate.memory.capture import PENDING_FOR
from loregate.memory.entries import new_memory
from loregate.memory.forms import ImportedEntry
from loregate.stamps import from_datetime, now
from loregate.storage.accounts import named_owner
from loregate.storage.memories import Memory
from loregate.storage.provenance import Source, Version

MOST_LINE_BYTES = 4 * 1024 * 1024

# A line's number, with its JSON, its fields, or the reason why it could not be read.
Record = tuple[int, bytes | Mapping[str, Any] | LoregateError]

_KEPT_FOR = {"pending": PENDING_FOR, "forgotten": records.FORGOTTEN_KEPT_FOR}


class Line(Struct, frozen=True):
    number: int
    form: ImportedEntry
    memory: Memory
    versions: list[Version]
    sources: list[Source]


class JsonLines:
    """Blank lines are counted and passed over. Of a line that is too long, no more than the limit is held."""

    def __init__(self) -> None:
        self._number = 0
        self._held = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Record]:
        """The lines that this chunk ends."""
        held = self._held
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._number += 1
            held += end
            if len(held) > MOST_LINE_BYTES:
                yield self._number, TooLarge(f"The line is longer than {MOST_LINE_BYTES >> 20} MB.")
            elif text := bytes(held).removeprefix(codecs.BOM_UTF8).strip():
                yield self._number, text
            held.clear()
        held += rest[: MOST_LINE_BYTES + 1 - len(held)]


async def json_lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[Record]:
    lines = JsonLines()
    async for chunk in chunks:
        for record in lines.feed(chunk):
            yield record
    for record in lines.feed(b"\n"):
        yield record


def read(grants: Grants, record: Record) -> Line:
    number, given = record
    form = _form(given)
    created_at = from_datetime(form.created_at) if form.created_at else now()
    updated_at = from_datetime(form.updated_at) if form.updated_at else created_at
    memory = structs.replace(
        _placed(grants, form, new_memory(grants, form, form.origin)),
        status=form.status,
        revision=form.revision,
        speaker=form.speaker,
        conversation=form.conversation,
        verbatim=bool(form.conversation and form.speaker) if form.verbatim is None else form.verbatim,
        created_at=created_at,
        updated_at=updated_at,
    )
    if form.status in ("superseded", "forgotten"):
        memory = structs.replace(memory, ended_at=stamp(form.ended_at) or updated_at)
    if form.status in _KEPT_FOR and memory.expires_at is None:
        memory = structs.replace(memory, expires_at=now() + _KEPT_FOR[form.status])
    records.check_pin(memory)
    authorize(grants, memory)
    versions = [
        Version("", each.revision, each.private, from_datetime(each.updated_at), each.title, each.content)
        for each in form.versions
    ]
    sources = [
        Source("", each.origin, from_datetime(each.said_at), each.speaker, each.quote, each.team_id)
        for each in form.sources or []
    ]
    return Line(number, form, memory, versions, sources)


def authorize(grants: Grants, memory: Memory) -> None:
    if grants.key.admin:
        return
    if memory.owner != grants.key.owner:
        whose = f'the user "{memory.user_id}"' if memory.user_id else "a service key"
        raise Forbidden(f"This memory belongs to {whose}: only an admin may import another's.")
    if memory.team_id not in (None, grants.team_id, *(member.team_id for member in grants.memberships)):
        raise Forbidden(f'team_id: you are not in the team "{memory.team_id}". Make it null to keep this to yourself.')


def _form(given: bytes | Mapping[str, Any] | LoregateError) -> ImportedEntry:
    if isinstance(given, LoregateError):
        raise given
    try:
        if isinstance(given, bytes):
            return ImportedEntry.model_validate_json(given)
        return ImportedEntry.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            cause = first["ctx"]["error"].replace("line 1 ", "")
            raise Unprocessable(f"The line is not valid JSON in UTF-8: {cause}") from None
        if first["type"] == "model_type" and not first["loc"]:
            raise Unprocessable('Expected one JSON object on each line, such as {"content": "..."}.') from None
        raise Unprocessable("; ".join(describe(problem)[:200] for problem in error.errors()[:3])) from None


def _placed(grants: Grants, form: ImportedEntry, memory: Memory) -> Memory:
    """What an export marks as its maker's own goes to whoever imports it, unless that is an admin restoring it."""
    named = named_owner(form.user_id, form.key_id)
    if named and named != memory.owner and (grants.key.admin or not form.own):
        memory = structs.replace(memory, owner=named, user_id=form.user_id, team_id=None)
    return structs.replace(memory, team_id=form.team_id) if "team_id" in form.model_fields_set else memory
