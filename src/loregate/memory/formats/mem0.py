"""What mem0's `get_all` returns, saved as JSON."""

from collections.abc import Iterator
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from loregate.errors import Unprocessable
from loregate.memory.formats import documents
from loregate.memory.importing_lines import Record

# What a user id becomes: that user here, a subject of the importer's, or the importer.
People = Literal["users", "subjects", "me"]


class _Item(Struct):
    memory: str
    user_id: str | int | None = None
    agent_id: str | int | None = None
    run_id: str | int | None = None
    role: str | None = None
    attributed_to: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    expiration_date: str | None = None


def records(file: BinaryIO, people: People = "users") -> Iterator[Record]:
    if people == "me":
        _require_one_person(file)
    for number, given in enumerate(documents.items(file, "results"), 1):
        try:
            yield number, _fields(msgspec.convert(given, _Item), people)
        except msgspec.ValidationError as error:
            yield number, Unprocessable(f"This is not a memory of mem0's: {error}.")


def _require_one_person(file: BinaryIO) -> None:
    ids = {str(item.get("user_id") or "") for item in documents.items(file, "results") if isinstance(item, dict)} - {""}
    if len(ids) > 1:
        raise Unprocessable(f"The file holds the memories of {len(ids)} users: import them as users or as subjects.")


def _fields(item: _Item, people: People) -> dict[str, object]:
    fields: dict[str, object] = {
        "content": item.memory,
        "private": True,
        "source": "mem0",
        "occurred_at": item.updated_at or item.created_at,  # an update rewrites the text
        "expires_at": item.expiration_date and f"{item.expiration_date[:10]}T23:59:59Z",  # it lasts through that day
        "speaker": "assistant" if "assistant" in (item.role, item.attributed_to) else None,
    }
    if item.user_id in (None, ""):  # an agent's or a run's memories may be about anyone
        fields["subject"] = f"agent:{item.agent_id}" if item.agent_id else item.run_id and f"run:{item.run_id}"
    elif people != "me":
        fields["user_id" if people == "users" else "subject"] = str(item.user_id)
    return {name: value for name, value in fields.items() if value}
