"""The interface that every protocol implements. An *item* is one element of a request's history, as on the wire."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from stringzilla import contains

from loregate.errors import BadRequest, LoregateError, ProviderFailed
from loregate.protocols import sse
from loregate.protocols.body import MISSHAPEN, Body, Json
from loregate.protocols.dialect import Dialect
from loregate.protocols.neutral import Message, Part, Text, ToolCall, Usage, characters
from loregate.protocols.options import Options
from loregate.protocols.splicer import Splicer

_BACKLOG_BYTES = 16 * 1024


class Stream(ABC):
    """A provider's stream on its way to the client."""

    last = b""  # the terminal frame, held back until the turn is committed

    @abstractmethod
    def feed(self, frames: bytes) -> bytes:
        """What the client may have now, given this run of frames."""

    @abstractmethod
    def close(self) -> bytes:
        """The provider has closed the stream."""

    @property
    @abstractmethod
    def finished(self) -> bool:
        """The provider has ended the stream, and not with an error."""

    @abstractmethod
    def reply(self) -> Json:
        """The reply so far."""

    @abstractmethod
    def error_frames(self, error: LoregateError) -> bytes:
        """The end of this stream as a failure."""


class Assembler(Stream):
    """Follows a stream and builds the reply that it would have been unstreamed.

    Frames go on to the client before they are parsed, and are then parsed many at a time, which costs far less than
    one at each wake-up. Only a run with one of `urgent` may hold an event that must not go on at once.
    """

    urgent: ClassVar[tuple[bytes, ...]]

    def __init__(self) -> None:
        self.on_event: Callable[[Json], None] | None = None
        self._failed = False
        self._backlog: list[bytes] = []
        self._backlog_size = 0

    def feed(self, frames: bytes) -> bytes:
        for mark in self.urgent:
            if contains(frames, mark):
                self._catch_up()
                return self.feed_now(frames)
        self._backlog.append(frames)
        self._backlog_size += len(frames)
        if self._backlog_size > _BACKLOG_BYTES:
            self._catch_up()
        return frames

    def feed_now(self, frames: bytes) -> bytes:
        passed = [frame for frame in sse.split(frames) if not self.last and self._take(frame)]
        return b"\n\n".join([*passed, b""])

    @property
    def finished(self) -> bool:
        return bool(self.last) and not self._failed

    def reply(self) -> Json:
        with suppress(ProviderFailed):  # the stream has broken off, and this is for what came before
            self._catch_up()
        return self._reply()

    def close(self) -> bytes:
        if not self.last:
            raise ProviderFailed("The provider's stream ended before the reply was complete.")
        return b""

    def _catch_up(self) -> None:
        frames, self._backlog, self._backlog_size = b"".join(self._backlog), [], 0
        for frame in sse.split(frames):
            self._take(frame)

    def _take(self, frame: bytes) -> bool:
        event = sse.parse(frame)
        try:
            if event and self.on_event:
                self.on_event(event)
            return event is None or self._add(event, frame)
        except MISSHAPEN as error:
            raise ProviderFailed("The provider sent a stream event of an unexpected shape.") from error

    def _end(self, frame: bytes, *, failed: bool = False) -> bool:
        self.last, self._failed = frame + b"\n\n", failed
        return False

    @abstractmethod
    def _add(self, event: Json, frame: bytes) -> bool:
        """Take in one event, and say whether it goes on to the client now."""

    @abstractmethod
    def _reply(self) -> Json: ...


class Protocol(ABC):
    name: ClassVar[str]
    path: ClassVar[str]  # below /v1
    history_field: ClassVar[str] = "messages"
    text_type: ClassVar[str] = "text"
    default_headers: ClassVar[dict[str, str]] = {}
    options: ClassVar[Options]
    dialect: ClassVar[Dialect]
    splicer: ClassVar[type[Splicer]]

    # Requests

    def items(self, body: Body) -> list[Json]:
        items = body.typed(self.history_field, list)
        if items is None:
            raise BadRequest(f"{self.history_field}: this field is required.", param=self.history_field)
        return items

    def with_items(self, body: Body, items: list[Json]) -> Body:
        return body.replace(**{self.history_field: items})

    def messages(self, items: list[Json]) -> list[Message]:
        """One message for each item."""
        messages = []
        for position, item in enumerate(items):
            try:
                messages.append(self.read(item))
            except MISSHAPEN as error:
                where = f"{self.history_field}[{position}]"
                cause = f"it has no {error}" if isinstance(error, KeyError) else "a value has the wrong type"
                raise BadRequest(f"{where}: not a valid message: {cause}.", param=where) from None
        return messages

    @abstractmethod
    def read(self, item: Json) -> Message: ...

    @abstractmethod
    def write(self, message: Message) -> list[Json]:
        """Its reasoning and its opaque parts must be this protocol's own."""

    def extend(self, history: list[Json], more: list[Json]) -> None:
        """Append items that the gateway made, or the client's that follow such."""
        history += more

    def append_text(self, item: Json, text: str, *, inline: bool) -> Json:
        """A user's item with `text` at its end: within its last text, or as a block of its own."""
        content = item["content"]
        if isinstance(content, str):
            if inline:
                return item | {"content": f"{content}\n\n{text}"}
            content = [{"type": self.text_type, "text": content}]
        elif inline and "text" in content[-1]:
            return item | {"content": [*content[:-1], content[-1] | {"text": f"{content[-1]['text']}\n\n{text}"}]}
        return item | {"content": [*content, {"type": self.text_type, "text": text}]}

    @abstractmethod
    def drop_reasoning(self, history: list[Json], /, unwanted: Callable[[Json], bool]) -> list[Json]:
        """The items less each piece of reasoning whose native form is `unwanted`."""

    @abstractmethod
    def drop_calls(self, reply: list[Json], /, unwanted: Callable[[ToolCall], bool]) -> list[Json]:
        """A reply's items less some calls."""

    def subjects(self, body: Body) -> list[Any]:
        """The body's fields that may name the end user, the best first."""
        metadata = body.get("metadata")
        named = metadata.get("user_id") if isinstance(metadata, dict) else None
        # Claude Code's is a JSON text that changes with each session, and names no end user.
        if isinstance(named, str) and named.startswith("{") and '"session_id"' in named:
            named = None
        return [body.get("safety_identifier"), body.get("user"), named]

    def continues(self, body: Body) -> str:
        """Names history that the provider holds, and that comes before the body's own."""
        return ""

    def stored_as(self, reply_id: object) -> str | None:
        """The id by which the provider can be asked for a reply again."""
        return None

    def with_usage(self, body: Body) -> Body:
        """A streaming request that makes the provider report its usage."""
        return body

    # Replies

    @abstractmethod
    def assembler(self, body: Body) -> Assembler:
        """For the stream that answers `body`, as the client sent it."""

    @abstractmethod
    def reply_items(self, reply: Json) -> list[Json]:
        """A reply as the history that follows its request."""

    def reply_parts(self, reply: Json) -> list[Part]:
        try:
            return [part for item in self.reply_items(reply) for part in self.read(item).parts]
        except MISSHAPEN as error:
            raise ProviderFailed("The provider's reply is of an unexpected shape.") from error

    def written(self, reply: Json) -> int:
        """How many characters the model wrote, for an estimate of its tokens."""
        with suppress(ProviderFailed):
            return sum(map(characters, self.reply_parts(reply)))
        return 0

    def resendable(self, body: Body, reply: Json) -> list[Json]:
        """Those of the reply's items that the provider can take back."""
        return self.reply_items(reply)

    def truncated(self, reply: Json) -> bool:
        return self.dialect.stop(reply) == "length"

    def succeeded(self, reply: Json) -> bool:
        return not reply.get("error")

    @abstractmethod
    def usage(self, reported: Json) -> Usage:
        """From a reply's `usage` field."""

    # Errors

    def error_body(self, error: LoregateError, request_id: str) -> Json:
        return openai_error(error)

    def rejects_reasoning(self, message: bytes) -> bool:
        """Whether a provider's 400 says that reasoning in the history does not belong where it stands."""
        return False


def openai_error(error: LoregateError) -> Json:
    kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
    kind = "server_error" if error.status >= 500 else kinds.get(error.status, "invalid_request_error")
    return {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}


def string(value: Any) -> str:
    if type(value) is not str:
        raise TypeError("expected a string")
    return value


def read_content(content: Any, read_part: Callable[[Json], Part]) -> list[Part]:
    """Every protocol takes a string in place of a list of parts."""
    if isinstance(content, str):
        return [Text(content)] if content else []
    return [read_part(part) for part in content or ()]


def count(fields: Json | None, name: str) -> int:
    """A token count, which compatible servers may leave out or give as null."""
    return min(max(0, int(fields.get(name) or 0)), 10**10) if fields else 0


def error_message(body: Any) -> str:
    """From a provider's error answer or error event, in whichever envelope."""
    while isinstance(body, dict | list) and body:
        body = body[0] if isinstance(body, list) else body.get("error") or body.get("response") or body.get("message")
    return body if isinstance(body, str) else ""
