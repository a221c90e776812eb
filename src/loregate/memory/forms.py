"""What people send to make or change a memory."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, StrictBool, model_validator

from loregate.fields import Form, Id, Label, Moment, Subject, Text, Words, stamp
from loregate.storage.memories import Origin, Status

MOST_CHARACTERS = 8000

Content = Annotated[Words, Field(max_length=MOST_CHARACTERS)]
Note = Annotated[Text, Field(max_length=2000)]


class _Described(Form):
    key: Label | None = None
    title: Label | None = None
    evidence: Note | None = None
    when_to_use: Note | None = None
    scope: Label | None = None
    source: Note | None = None
    kind: Label | None = None
    certainty: Label | None = None
    subject: Subject | None = None
    pinned: StrictBool = False
    private: StrictBool = False
    occurred_at: Moment | None = None
    expires_at: Moment | None = None

    def given(self) -> dict[str, Any]:
        """The fields that were sent, as a memory holds them."""
        fields = {name: getattr(self, name) for name in self.model_fields_set if name in _MEMORY_FIELDS}
        return fields | {name: stamp(fields[name]) for name in ("occurred_at", "expires_at") if name in fields}


_MEMORY_FIELDS = {*_Described.model_fields, "content"} - {"subject"}


class NewEntry(_Described):
    content: Content


class EntryEdit(_Described):
    """A field that is left out keeps its value."""

    content: Content = ""
    expected_revision: int | None = None


Revision = Annotated[int, Field(ge=1, le=1_000_000_000)]


class _ImportedVersion(Form):
    revision: Revision
    content: Content
    updated_at: Moment
    title: Label | None = None
    private: StrictBool = False


class _ImportedSource(Form):
    said_at: Moment
    origin: Origin = "import"
    speaker: Label | None = None
    quote: Annotated[Text, Field(max_length=MOST_CHARACTERS)] | None = None
    team_id: Id | None = None


class ImportedEntry(NewEntry):
    """A new entry, a turn of a conversation, or a line of an export."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # other systems number their conversations and users

    conversation: Label | None = None
    speaker: Label | None = None
    verbatim: StrictBool | None = None
    user_id: Id | None = None
    key_id: Id | None = None
    team_id: Id | None = None
    own: StrictBool = False
    memory_id: Label | None = None
    status: Status = "active"
    origin: Origin = "import"
    revision: Revision = 1
    superseded_by: Label | None = None
    created_at: Moment | None = None
    updated_at: Moment | None = None
    ended_at: Moment | None = None
    versions: tuple[_ImportedVersion, ...] = ()
    sources: list[_ImportedSource] | None = None
    actor: Label | None = None
    actor_name: Label | None = None
    team_name: Label | None = None
    can_edit: bool = True

    @model_validator(mode="after")
    def _has_a_possible_past(self) -> Self:
        revisions = [version.revision for version in self.versions]
        if len(set(revisions)) < len(revisions) or max(revisions, default=0) >= self.revision:
            raise ValueError("versions: each needs a revision of its own, below the memory's")
        if self.status == "active" and (self.superseded_by or self.ended_at):
            raise ValueError("an active memory has no superseded_by or ended_at: give its status")
        return self
