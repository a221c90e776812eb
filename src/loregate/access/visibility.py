"""Who sees which memories. Every path that reads or changes one gets its view from `Grants.view`."""

from enum import Enum, auto
from typing import Self

from msgspec import Struct

from loregate.access import settings
from loregate.access.keyring import usable
from loregate.access.settings import MemorySettings
from loregate.errors import Forbidden
from loregate.storage import Connection, accounts, installation
from loregate.storage.accounts import Key, Member
from loregate.storage.memories import Memory
from loregate.storage.view import View


class Use(Enum):
    BROWSE = auto()  # a person looks, through the API or the dashboard
    PREVIEW = auto()  # a person asks what their assistant would be given
    RECALL = auto()  # an assistant reads
    SAVE = auto()  # an assistant writes
    OWN = auto()  # a person writes


class Grants(Struct, frozen=True):
    """What the database says of a key at this moment. A cache may turn a caller away; only this lets one in."""

    key: Key
    memberships: list[Member]
    settings: MemorySettings

    @classmethod
    def load(cls, connection: Connection, key_id: str) -> Self:
        return cls.of(connection, usable(accounts.get_key(connection, key_id)))

    @classmethod
    def of(cls, connection: Connection, key: Key) -> Self:
        memberships = accounts.memberships(connection, key.user_id) if key.user_id else []
        return cls(key, memberships, settings.parse(installation.get(connection).memory_settings))

    @property
    def may_save(self) -> bool:
        return self.settings.admits(self.key.user_id)

    @property
    def may_recall(self) -> bool:
        return self.settings.read.admits(self.key.user_id)

    @property
    def team_id(self) -> str | None:
        """The team that a new memory belongs to: the key's, for as long as its user is a member."""
        member = not self.key.user_id or any(each.team_id == self.key.team_id for each in self.memberships)
        return self.key.team_id if member else None

    def view(self, use: Use, subject: str | None) -> View:
        """With no `subject`, browsing covers every subject, and each other use covers none."""
        if (use is Use.RECALL and not self.may_recall) or (use is Use.SAVE and not self.may_save):
            what = "Recall" if use is Use.RECALL else "Saving"
            raise Forbidden(f"{what} of memories is not turned on for this caller.", code="not_enrolled")
        if use in (Use.RECALL, Use.SAVE) and not subject and self.key.subjects == "required":
            raise Forbidden("This key uses memory only for a named subject.", code="no_subject")
        if use in (Use.SAVE, Use.OWN):
            return View(self.key.owner, subject or "")
        teams = [] if subject else [each for each in self.memberships if each.reads_memory]
        browsing = use is Use.BROWSE
        return View(
            owner=self.key.owner,
            subject=subject if browsing else subject or "",
            teams=tuple(each.team_id for each in teams),
            managed_teams=tuple(each.team_id for each in teams if browsing and each.role == "admin"),
            everything=browsing and self.key.admin,
        )


def can_edit(view: View, memory: Memory) -> bool:
    """Of a memory that the view shows."""
    return view.everything or memory.owner == view.owner or memory.shared_with in view.managed_teams
