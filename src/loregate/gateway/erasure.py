"""Erases a user or a subject from everything that holds their words."""

from loregate.access import directory, keys
from loregate.access.meter import Meter
from loregate.access.visibility import Grants
from loregate.errors import Conflict, Forbidden, NotFound, Unprocessable
from loregate.fields import Form, Id, Subject
from loregate.memory import records
from loregate.stamps import now
from loregate.storage import (
    Connection,
    accounts,
    audit,
    erasures,
    jobs,
    key_values,
    memories,
    provenance,
    spaces,
    transcripts,
    usage,
)
from loregate.storage.accounts import Key, named_owner
from loregate.storage.database import Database
from loregate.storage.erasures import Erased

# One transaction's share, so that chats can commit in between.
_BATCH = 1000


class Whom(Form):
    user_id: Id | None = None
    key_id: Id | None = None  # a service key
    subject: Subject | None = None


class Erasure:
    def __init__(self, database: Database, meter: Meter) -> None:
        self._database = database
        self._meter = meter

    async def erase(self, key: Key, whom: Whom) -> int:
        """Gives the number of memories erased."""
        await self._meter.flush()  # logged prompts may be waiting there
        owner = await self._database.read(_owner, key, whom)
        await self._database.write(_erase_all_but_memories, key, owner, whom)
        erased = 0
        while count := await self._database.write(_erase_some, owner, whom.subject):
            erased += count
        await self._database.purge()
        return erased


def require_known(connection: Connection, whom: Whom) -> None:
    """Catches a misspelt id. A deleted user is known by what they left."""
    if whom.key_id:
        keys.get(connection, whom.key_id)
    elif user_id := whom.user_id:
        left = directory.holds_memories(connection, user_id) or accounts.key_page(connection, user_id, None, 1, 0)
        if not left:
            directory.get(connection, "user", user_id)


def _owner(connection: Connection, key: Key, whom: Whom) -> str:
    key = Grants.load(connection, key.id).key
    if whom.user_id and whom.key_id:
        raise Unprocessable("Give user_id or key_id, not both.")
    if owner := named_owner(whom.user_id, whom.key_id):
        if owner != key.owner and not key.admin:
            raise Forbidden("Only an admin may erase another's memories.")
        if whom.key_id and (named := accounts.get_key(connection, whom.key_id)) and named.user_id:
            raise Unprocessable(f'key_id: this key\'s memories are those of the user "{named.user_id}". Give user_id.')
        return owner
    if not whom.subject:
        raise Unprocessable("Say whose memories to erase: give user_id, subject or both.")
    if not key.admin:
        return key.owner
    if not (owners := spaces.owners_of(connection, whom.subject)):
        raise NotFound("Nothing is stored here for this subject. To erase it at edges, add user_id or key_id.")
    if len(owners) > 1:
        raise Conflict(f"Several owners have this subject ({', '.join(sorted(owners))}). Add user_id or key_id.")
    return owners.pop()


def _erase_all_but_memories(connection: Connection, by: Key, owner: str, whom: Whom) -> None:
    """First, so that no job can bring anything back."""
    erase_words(connection, Erased(owner, whom.subject, now()))
    audit.record(connection, by, "memory.erase", owner, **whom.model_dump(exclude_none=True))


def erase_words(connection: Connection, erased: Erased, *, spare_later_turns: bool = False) -> None:
    owner, subject = erased.owner, erased.subject
    erasures.record(connection, erased)
    provenance.bar(connection, jobs.delete_all(connection, owner, subject, erased.at if spare_later_turns else None))
    transcripts.delete_all(connection, owner, subject)
    usage.delete_prompts(connection, owner, subject)
    if not subject:
        key_values.delete(connection, owner, None)


def _erase_some(connection: Connection, owner: str, subject: str | None) -> int:
    if doomed := memories.some_of(connection, owner, subject, _BATCH):
        records.erase(connection, doomed)
    else:
        spaces.drop(connection, owner, subject)
    return len(doomed)
