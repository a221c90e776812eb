"""What an administrator sends. In a change, a field that is left out keeps its value, and null clears it."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from loregate.fields import Form, Id, Label, Moment, stamp
from loregate.storage.accounts import Period, Subjects

Count = Annotated[int, Field(ge=1, le=10**12, strict=True)]


class _Limits(Form):
    name: Label | None = None
    rpm: Count | None = None
    tpm: Count | None = None
    max_concurrent: Count | None = None
    budget_usd: Annotated[float, Field(ge=0, le=1e12, strict=True)] | None = None
    budget_period: Period | None = None

    def given(self) -> dict[str, Any]:
        """The fields that were sent, as they are stored."""
        fields = self.model_dump(exclude_unset=True)
        return fields | ({"expires_at": stamp(fields["expires_at"])} if "expires_at" in fields else {})


class AccountChange(_Limits):
    pass


class NewAccount(_Limits):
    id: Id


class MemberChange(Form):
    role: Literal["member", "admin"] = "member"
    read_memory: StrictBool = False


class KeyChange(_Limits):
    models: Annotated[list[Label], Field(min_length=1, max_length=1000)] | None = None
    expires_at: Moment | None = None
    subjects: Subjects = "optional"
    admin: StrictBool = False
    gateway: StrictBool = False


class NewKey(KeyChange):
    user_id: Id | None = None
    team_id: Id | None = None
