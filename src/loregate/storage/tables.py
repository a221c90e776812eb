"""The schema as it is now. A change here needs a migration, and a test fails until it has one.

An *owner* is `user:ID`, or `key:ID` for a service key; a team's space has the owner `team:ID`. No subject is "".
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

Serial = BigInteger().with_variant(Integer(), "sqlite")  # only INTEGER counts by itself in SQLite
Time = BigInteger


def required(name: str, *args: Any, **kwargs: Any) -> Column[Any]:
    return Column(name, *args, nullable=False, **kwargs)


def child_of(parent: str) -> sa.ForeignKey:
    return sa.ForeignKey(parent, ondelete="CASCADE")


def where(condition: str) -> dict[str, Any]:
    """Makes an index partial."""
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


installation = Table(
    "installation",
    metadata,
    Column("id", Text, primary_key=True),
    required("secret", LargeBinary),  # keys the hashes of conversations
    required("generation", BigInteger),  # raised with each change that a cached key or setting could miss
    Column("memory_settings", Text),
)

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    required("created_at", Time),
)

teams = Table(
    "teams",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    required("created_at", Time),
)

members = Table(
    "members",
    metadata,
    Column("user_id", Text, child_of("users.id"), primary_key=True),
    Column("team_id", Text, child_of("teams.id"), primary_key=True, index=True),
    required("role", Text),
    required("read_memory", Boolean),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    required("digest", LargeBinary, unique=True),
    required("hint", Text),
    Column("user_id", Text, index=True),
    Column("team_id", Text),
    Column("name", Text),
    required("admin", Boolean),
    required("subjects", Text),
    required("created_at", Time),
    Column("expires_at", Time),
    Column("revoked_at", Time),
)

spaces = Table(
    "spaces",
    metadata,
    Column("id", Serial, primary_key=True),
    required("owner", Text),
    required("subject", Text, index=True),
    required("revision", BigInteger),
    sa.UniqueConstraint("owner", "subject"),
    sqlite_autoincrement=True,  # a cached index is known by this id, so it is never used again
)

# Which memories each revision of a space added, changed or removed. It holds no text.
changes = Table(
    "changes",
    metadata,
    Column("space_id", BigInteger, child_of("spaces.id"), primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    required("seqs", LargeBinary),
    required("created_at", Time, index=True),
)

memories = Table(
    "memories",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Text, unique=True),
    required("owner", Text),
    required("subject", Text),
    Column("user_id", Text),
    Column("team_id", Text),
    Column("shared_with", Text),  # the team in whose space it is too
    required("status", Text),
    required("revision", Integer),
    required("pinned", Boolean),
    required("private", Boolean),
    required("verbatim", Boolean),
    required("origin", Text),
    Column("speaker", Text),
    Column("conversation", Text),
    required("created_at", Time),
    required("updated_at", Time),
    Column("occurred_at", Time),
    Column("expires_at", Time),
    Column("ended_at", Time),  # when it was superseded or forgotten
    Column("superseded_by", Text),
    required("fingerprint", BigInteger),
    Column("key", Text),
    required("embedder", Text),  # the model that made `vector`; "" for none yet
    required("terms", LargeBinary),
    Column("vector", LargeBinary),
    Column("scope", Text),
    Column("source", Text),
    Column("kind", Text),
    Column("certainty", Text),
    Column("title", Text),
    Column("when_to_use", Text),
    required("content", Text),
    Column("evidence", Text),
    Index(None, "owner", "subject", "fingerprint"),
    Index(None, "owner", "updated_at", "id"),
    Index(None, "updated_at", "id"),
    Index(None, "embedder"),
    Index(None, "shared_with", "updated_at", "id", **where("shared_with IS NOT NULL")),
    Index(None, "owner", "subject", "key", **where('"key" IS NOT NULL')),
    Index(None, "superseded_by", **where("superseded_by IS NOT NULL")),
    Index(None, "expires_at", **where("expires_at IS NOT NULL")),
    sqlite_autoincrement=True,
)

# Each time that a memory was said.
sources = Table(
    "sources",
    metadata,
    Column("id", Serial, primary_key=True),
    required("memory_id", Text, child_of("memories.id"), index=True),
    Column("turn", Text, index=True),
    required("origin", Text),
    Column("speaker", Text),
    Column("team_id", Text),
    required("said_at", Time),
    Column("quote", Text),
)

# What a memory said before each edit.
versions = Table(
    "versions",
    metadata,
    Column("memory_id", Text, child_of("memories.id"), primary_key=True),
    Column("revision", Integer, primary_key=True),
    required("private", Boolean),
    required("updated_at", Time),
    Column("title", Text),
    required("content", Text),
)

# A keyed hash of each saved turn, so that a resent one saves nothing. That of a deleted memory never expires.
receipts = Table(
    "receipts",
    metadata,
    Column("turn", Text, primary_key=True),
    Column("expires_at", Time, index=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("turn", Text, primary_key=True),
    required("owner", Text),
    required("subject", Text),
    required("key_id", Text),
    required("conversation", Text),
    required("request_id", Text),
    required("model", Text),
    required("said_at", Time),
    Column("due_at", Time, index=True),  # null once it has failed for good; while leased, the lease's end
    Column("lease", Text),
    required("attempts", Integer),
    Column("error", Text),
    required("user_text", Text),
    required("reply_text", Text),
    Index(None, "owner", "subject", "conversation"),
    Index(None, "lease", **where("lease IS NOT NULL")),
)

ledger = Table(
    "ledger",
    metadata,
    Column("id", Serial, primary_key=True),
    required("history", LargeBinary),  # a keyed hash of the conversation up to the turn
    required("reply", LargeBinary, unique=True),  # and of that with the reply
    required("conversation", LargeBinary, index=True),
    required("owner", Text),
    required("subject", Text),
    required("used_at", Time, index=True),
    required("entry", LargeBinary),
    Column("hidden", LargeBinary),
    Index(None, "history", "id"),
    Index(None, "owner", "subject", "used_at"),
    sqlite_autoincrement=True,
)

# The memories that a ledger entry names. Their text is here alone, so that deleting a row erases it.
ledger_quotes = Table(
    "ledger_quotes",
    metadata,
    Column("entry_id", BigInteger, child_of("ledger.id"), primary_key=True),
    Column("memory_id", Text, primary_key=True, index=True),
    required("state", BigInteger),  # what the memory said then; a difference calls for a correction
    required("line", Text),
)
