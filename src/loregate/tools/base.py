"""The interface that every toolset implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from loregate.errors import BadRequest
from loregate.protocols.body import Json
from loregate.protocols.neutral import Tool
from loregate.storage.ledger import Quote


class Result(Struct, frozen=True):
    text: str
    is_error: bool = False
    outside: bool = True  # the text is from the outside world, and so may be quoted as a tool's
    final: bool = False  # a write that worked: the model has nothing more to learn from it
    read: Sequence[Quote] = ()  # the memories that the text shows
    wrote: Sequence[str] = ()  # the ids of those that the call's arguments hold


class Toolset(ABC):
    """Serves one request."""

    label: str  # goes before a tool's name where an earlier toolset has that name
    tools: Sequence[Tool]
    hint: str = ""  # the request's `purpose_hint`

    @abstractmethod
    async def call(self, name: str, arguments: Json) -> Result:
        """Calls may run at once, and be cancelled. A `LoregateError` goes to the model as a tool error."""


def checked[T](arguments: Json, shape: type[T]) -> T:
    try:
        return msgspec.convert(arguments, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"The arguments are not valid: {error}") from None


def parameters(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}
