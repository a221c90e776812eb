"""The schema as it is now. A change here needs a migration, and a test fails until it has one.

An *owner* is `user:ID`, or `key:ID` for a service key; a team's space has the owner `team:ID`. No subject is "".
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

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


def limits() -> list[Column[Any]]:
    counts = [Column(name, BigInteger) for name in ("rpm", "tpm", "max_concurrent")]
    return [*counts, Column("budget_usd", Double), Column("budget_period", Text)]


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
    *limits(),
)

teams = Table(
    "teams",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    required("created_at", Time),
    *limits(),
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
    Column("models", sa.JSON(none_as_null=True)),
    required("gateway", Boolean),
    Column("vouched", LargeBinary),  # on an edge, for a key of the hub's: the key itself, sealed by the gateway token
    *limits(),
)

# A dashboard session names its key by the digest, so that rotating the key ends it.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("key_digest", LargeBinary),
    required("expires_at", Time, index=True),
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
    Index(None, "owner", "seq"),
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

# What a client sent and saw in one turn of Responses; the ledger has what the gateway added. A response that is no
# longer readable stays for as long as a readable one follows from it.
responses = Table(
    "responses",
    metadata,
    Column("id", Text, primary_key=True),
    Column("parent", Text, index=True),
    required("key_id", Text),
    required("owner", Text),
    required("subject", Text),
    required("readable_until", Time, index=True),
    required("size", BigInteger),
    required("recalled", Boolean),
    Column("native_parent", Text),  # the provider's own response that the chain began from
    Column("input", LargeBinary),  # these three are null for one that was too large to keep
    Column("output", LargeBinary),
    Column("envelope", LargeBinary),
    Index(None, "key_id", "readable_until"),
    Index(None, "owner", "readable_until", "size"),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    required("owner", Text),
    required("subject", Text),
    required("created_at", Time),
    required("metadata", sa.JSON),
    Index(None, "owner", "subject"),
)

conversation_items = Table(
    "conversation_items",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("conversation_id", Text, child_of("conversations.id")),
    required("id", Text),
    required("subject", Text),
    required("item", LargeBinary),
    Index(None, "conversation_id", "seq"),
    sa.UniqueConstraint("conversation_id", "id"),
    sqlite_autoincrement=True,
)

# Each stands for what came before a turn, and is encrypted under that history's key.
summaries = Table(
    "summaries",
    metadata,
    Column("history", LargeBinary, primary_key=True),
    required("owner", Text),
    required("subject", Text),
    required("used_at", Time, index=True),
    required("sealed", LargeBinary),
    Index(None, "owner", "subject"),
)

# One row for each round.
usage = Table(
    "usage",
    metadata,
    Column("id", Serial, primary_key=True),
    required("created_at", Time, index=True),
    required("request_id", Text, index=True),
    required("purpose", Text),
    Column("key_id", Text),
    Column("user_id", Text),
    Column("team_id", Text),
    required("model", Text),
    required("requested_model", Text),
    required("status", Integer),
    *(required(f"{kind}_tokens", BigInteger) for kind in ("input", "output", "cached", "cache_write", "reasoning")),
    Column("cost_usd", Double),  # null where the model has no price
    required("estimated", Boolean),
    required("duration_ms", Integer),
    required("memory_ids", Text),  # separated by spaces
    Column("stored_as", Text),  # the id under which the provider keeps the reply
    Index(None, "stored_as", **where("stored_as IS NOT NULL")),
    Index(None, "key_id", "created_at"),
    Index(None, "user_id", "created_at", **where("user_id IS NOT NULL")),
    Index(None, "team_id", "created_at", **where("team_id IS NOT NULL")),
)

# The sums of `usage`. `key_id` is "" for the gateway's own rounds.
usage_totals = Table(
    "usage_totals",
    metadata,
    Column("day", Integer, primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("purpose", "model", "key_id")),
    required("requests", BigInteger),
    required("tokens", BigInteger),
    required("usd", Double),
    required("unpriced", BigInteger),  # the rounds that used tokens at no known price
)

# Written only with `log_prompts`. A round is known by its request and its time.
prompts = Table(
    "prompts",
    metadata,
    Column("id", Serial, primary_key=True),
    required("request_id", Text, index=True),
    required("created_at", Time, index=True),
    required("owner", Text),
    required("subject", Text),
    required("request", Text),
    required("reply", Text),
    Index(None, "owner", "subject"),
)

# A *holder* of limits is `key:ID`, `user:ID` or `team:ID`. This outlives the usage rows, so that budgets hold.
spend = Table(
    "spend",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("day", Integer, primary_key=True),  # since 1970, UTC
    required("usd", Double),
)

# These two count the last minute's traffic and the rounds in flight, where several processes share limits.
traffic = Table(
    "traffic",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("second", BigInteger, primary_key=True),
    required("requests", BigInteger),
    required("tokens", BigInteger),
)

flights = Table(
    "flights",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("holder", Text, primary_key=True, index=True),
    required("expires_at", Time),
)

# Recent erasures, so that a request which began before one stores nothing after it.
erasures = Table(
    "erasures",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("subject", Text),  # null for all of the owner's
)

# Who has a task until when; and, each under its own name, which processes are serving.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    required("holder", Text),
    required("expires_at", Time),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    required("at", Time),
    required("key_id", Text),
    Column("user_id", Text),
    required("action", Text),
    required("target", Text),
    required("details", sa.JSON),
)

key_values = Table(
    "key_values",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    required("memory_id", Text),
    Column("user_id", Text),
    Column("team_id", Text),
    required("created_at", Time),
    required("updated_at", Time),
    required("value", Text),
    Column("metadata", sa.JSON(none_as_null=True)),
)
