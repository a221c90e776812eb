"""A provider's stream, given to the client in another protocol as it arrives."""

import time
from contextlib import suppress

from loregate.errors import LoregateError, ProviderFailed
from loregate.protocols import sse
from loregate.protocols.base import Assembler, Stream, error_message
from loregate.protocols.body import MISSHAPEN, Json
from loregate.protocols.chat.assembler import wants_usage
from loregate.protocols.translation import Translation, failure

_LONGEST_SILENCE_S = 5


class TranslatedStream(Stream):
    def __init__(self, translation: Translation, source: Assembler) -> None:
        """`source` follows the provider's own stream."""
        self._translation = translation
        self._source = source
        self._writer = translation.client.dialect.writer(
            translation.head(), wants_usage(translation.body), lambda part: translation.adapt(part, self._position())
        )
        self._reader = translation.provider.dialect.reader(self._writer)
        source.on_event = self._reader.read
        self._heard = translation.client.assembler(translation.body)
        # An error's frames need only the stream's head and where its numbering has got to.
        self._first = self._latest = b""
        self._spoke_at = time.monotonic()
        self._reply: Json | None = None

    def feed(self, frames: bytes) -> bytes:
        self._source.feed_now(frames)
        return self._frames()

    def close(self) -> bytes:
        self._source.close()
        return self._frames()

    @property
    def finished(self) -> bool:
        return self._reply is not None

    def reply(self) -> Json:
        return self._reply or self._translation.reply(self._source.reply(), self._writer.everything())

    def error_frames(self, error: LoregateError) -> bytes:
        with suppress(ProviderFailed):  # the latest may belong to a block that opened in between
            self._heard.feed(self._first + self._latest)
        return self._heard.error_frames(error)

    def _position(self) -> int:
        return len(self._writer.parts)

    def _frames(self) -> bytes:
        if not self._source.last:
            # The provider may be only pinging, or writing what cannot be passed on until it is whole.
            if not (frames := self._writer.take()) and time.monotonic() - self._spoke_at > _LONGEST_SILENCE_S:
                frames = self._writer.keepalive()
            if frames:
                self._first, self._latest = self._first or frames, frames
                self._spoke_at = time.monotonic()
            return frames
        if not self._source.finished:
            raise failure(error_message(sse.parse(self._source.last.strip())) or "The provider's stream failed.")
        try:
            self._reader.finish()
        except MISSHAPEN as error:
            raise ProviderFailed("The provider sent a stream event of an unexpected shape.") from error
        self._reply = self._translation.reply(self._source.reply(), self._writer.parts)
        frames, self.last = self._writer.end(self._reply)
        return frames
