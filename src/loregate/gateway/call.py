"""What is asked of a model."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from loregate.protocols.base import Protocol
from loregate.protocols.body import Body
from loregate.storage.accounts import Key
from loregate.storage.ledger import Quote


class Purpose(StrEnum):
    CHAT = "chat"
    TOOL_ROUND = "tool_round"
    EMBEDDING = "embedding"
    COUNT_TOKENS = "count_tokens"
    EXTRACTION = "extraction"
    CONDENSATION = "condensation"
    MEMORY_EMBEDDING = "memory_embedding"


class Call(Struct, frozen=True):
    request_id: str
    key: Key | None  # None where the gateway asks for nobody in particular
    purpose: Purpose
    protocol: Protocol
    model: str
    body: Body
    path: str | None = None  # where it is not the protocol's own
    headers: Mapping[str, str] = {}
    query: str = ""
    # For the usage row and the prompt log:
    subject: str | None = None
    recalled: Sequence[str] = ()  # the memories that this request brought in
    quotes: Sequence[Quote] = ()  # all that the model has in view
    own: bool = False  # the gateway wrote it, so it goes in the protocol that the provider lists first
