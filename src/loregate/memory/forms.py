"""What people send to make or change a memory."""

from typing import Annotated, Any

from pydantic import Field, StrictBool

from loregate.fields import Form, Label, Moment, Subject, Text, Words, stamp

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
