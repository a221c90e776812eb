"""What a caller may see, as data and as a condition. `access.visibility` decides it; each query takes it."""

import sqlalchemy as sa
from msgspec import Struct

from loregate.storage.tables import memories


class View(Struct, frozen=True):
    owner: str
    subject: str | None  # None: whichever subject
    teams: tuple[str, ...] = ()  # whose shared memories are seen
    managed_teams: tuple[str, ...] = ()  # whose shared memories may be changed too
    everything: bool = False

    def condition(self) -> sa.ColumnElement[bool]:
        seen = sa.true() if self.everything else memories.c.owner == self.owner
        if self.teams:
            seen |= sa.or_(*(memories.c.shared_with == team for team in self.teams))
        return seen if self.subject is None else seen & (memories.c.subject == self.subject)
