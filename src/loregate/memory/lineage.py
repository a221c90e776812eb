"""A memory with its past: earlier versions, each time that it was said, and what it replaced."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from loregate.storage import Connection, provenance
from loregate.storage.memories import Memory
from loregate.storage.provenance import Source, Version
from loregate.storage.view import View


class Lineage(Struct, frozen=True):
    versions: list[Version]
    sources: list[Source]


def of(connection: Connection, view: View, shown: Sequence[Memory]) -> dict[str, Lineage]:
    """A teammate is not shown what the memory said while it was private, or where it was said outside the team."""
    teams = {memory.id: memory.team_id for memory in shown if not view.everything and memory.owner != view.owner}
    found: defaultdict[str, Lineage] = defaultdict(lambda: Lineage([], []))
    ids = [memory.id for memory in shown]
    for version in provenance.versions_of(connection, ids):
        if not (version.private and version.memory_id in teams):
            found[version.memory_id].versions.append(version)
    for source in provenance.sources_of(connection, ids):
        if teams.get(source.memory_id, source.team_id) == source.team_id:
            found[source.memory_id].sources.append(source)
    return found
