"""What translation needs to know of a protocol, beyond its items and its options."""

import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from loregate.protocols.body import Body, Json
from loregate.protocols.flow import Reader, Writer
from loregate.protocols.neutral import Part, Reply, Settings, Stop

OPENAI_REASONER = re.compile(r"(?:.*/)?(?:gpt-(?:[5-9]|\d\d(?!-turbo))|o\d)")


class Dialect(ABC):
    carried: ClassVar[frozenset[str]]  # a request's fields that translation reads
    hints: ClassVar[frozenset[str]]  # those that it drops
    unset: ClassVar[dict[str, Any]] = {}  # values that ask for nothing, of fields that it cannot carry
    id_prefix: ClassVar[str]
    takes_later_system: ClassVar[bool] = False  # system text after the conversation has begun
    takes_any_json: ClassVar[bool] = True  # structured output with no schema
    takes_file_urls: ClassVar[bool] = True
    reader: ClassVar[type[Reader]]
    writer: ClassVar[type[Writer]]

    def system(self, body: Body) -> list[Part]:
        """What stands outside the history."""
        return []

    def unasked_tools(self, body: Body) -> set[str]:
        """Hosted tools that a client adds by itself, and that are therefore hints."""
        return set()

    @abstractmethod
    def settings(self, body: Body) -> Settings: ...

    @abstractmethod
    def request(self, system: str, history: list[Json], /) -> Body: ...

    @abstractmethod
    def finished(self, body: Body, settings: Settings, model: str, default_cap: int) -> Body:
        """A request that has its history and options, with its settings too."""

    # Reasoning crosses a client of another protocol sealed, in the field that the client sends back.

    @abstractmethod
    def carrier(self, thought: str, seal: str) -> Json: ...

    @abstractmethod
    def thought(self, native: Json) -> str: ...

    @abstractmethod
    def proofs(self, native: Json) -> list[Any]:
        """The values that may be seals."""

    @abstractmethod
    def stop(self, reply: Json) -> Stop:
        """Whether there are calls is told from the parts."""

    @abstractmethod
    def reply(self, reply: Reply) -> Json: ...


def openai_sampling(settings: Settings, model: str) -> Json:
    """OpenAI's models refuse it while they reason."""
    if OPENAI_REASONER.match(model) and settings.effort != "none":
        return {}
    return given(temperature=settings.temperature, top_p=settings.top_p)


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None and value != []}
