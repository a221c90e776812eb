"""One physical model call, from the provider's first byte to its last."""

import asyncio
from contextlib import suppress

import msgspec
from msgspec import Struct

from loregate.errors import ProviderFailed
from loregate.gateway.accounting import ABANDONED, Bill
from loregate.gateway.crossing import Crossing
from loregate.protocols import sse
from loregate.protocols.base import Stream, error_message
from loregate.protocols.body import Json, encode
from loregate.protocols.translated_stream import TranslatedStream
from loregate.protocols.translation import failure
from loregate.providers.client import Answer

_DRAIN_TIMEOUT_S = 1


class ProviderRefused(ProviderFailed):
    """A provider's error answer, which goes to the client as it came, or else in the client's envelope."""

    def __init__(self, crossing: Crossing, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        super().__init__(f'Provider "{crossing.target.provider.name}" answered {status}.')
        self.status = status
        self.rejects_reasoning = status in (400, 404) and crossing.spoken.rejects_reasoning(body)
        self.rejects_effort = status == 400 and crossing.effort_refused(body)
        self.relayed_headers = headers
        self.body = body
        if translation := crossing.translation:
            self.body = translation.error(status, body, crossing.call.request_id)
            others = (header for header in headers if header[0] != b"content-type")
            self.relayed_headers = [(b"content-type", b"application/json"), *others]


class _Envelope(Struct):
    usage: Json | None = None
    id: object = None


_NO_ENVELOPE = _Envelope()
_decode_envelope = msgspec.json.Decoder(_Envelope).decode


class Round:
    """In the client's protocol. `read` it, or call `frames` until that gives None; then `close` it in any case."""

    def __init__(self, crossing: Crossing, answer: Answer, bill: Bill | None) -> None:
        self.target = crossing.target
        self.translation = crossing.translation
        self.status = answer.status
        self.headers = answer.headers()
        self.streams = answer.streams
        self._spoken = crossing.spoken
        self._answer = answer
        self._bill = bill
        self._outcome = ABANDONED
        self._given = b"{}"  # by the provider
        self._data: bytes | None = None
        self._envelope = _NO_ENVELOPE
        if self.streams:
            self._source = self._spoken.assembler(crossing.body)
            self.stream: Stream = TranslatedStream(self.translation, self._source) if self.translation else self._source
            self._framer = sse.Framer()
            self._peeked: bytes | None = None

    async def read(self) -> bytes:
        if self._data is not None:
            return self._data
        try:
            self._given = data = await self._answer.read()
            try:
                self._envelope = _decode_envelope(data)
            except ValueError, RecursionError:
                self._given = b"{}"
                raise ProviderFailed(
                    f'Provider "{self.target.provider.name}" did not answer with a JSON object.'
                ) from None
            if self.translation:
                if not self._spoken.succeeded(reply := msgspec.json.decode(data)):
                    raise ProviderFailed(error_message(reply) or "The provider's reply has failed.")
                data = encode(self.translation.reply(reply))
        except ProviderFailed as error:
            self._outcome = error.status
            raise
        self._data, self._outcome = data, self.status
        if settling := self._settle():
            await asyncio.shield(settling)
        return data

    async def frames(self) -> bytes | None:
        """The next frames that the client may have. The terminal one is left in `stream.last`."""
        stream = self.stream
        if self._peeked:
            frames, self._peeked = self._peeked, None
            return frames
        try:
            while not stream.last:
                chunk = await self._answer.chunk()
                frames = stream.feed(self._framer.feed(chunk) if chunk else self._framer.rest())
                if frames or (not chunk and not stream.last and (frames := stream.close())):
                    return frames
        except ProviderFailed as error:
            self._outcome = error.status
            raise
        self._outcome = self.status if stream.finished else ProviderFailed.status
        if settling := self._settle():
            await asyncio.shield(settling)
        return None

    async def begin(self) -> None:
        """Wait for the first bytes that the client would get, so that a failure before them can be tried again."""
        try:
            if not self.streams:
                await self.read()
            elif frames := await self.frames():
                self._peeked = frames
            else:
                self.require_success()
        except BaseException:
            self.close()
            raise

    def require_success(self) -> None:
        """For a caller that cannot pass a stream's error event on as it is."""
        if not self.stream.finished:
            raise failure(error_message(sse.parse(self.stream.last.strip())) or "The provider's stream failed.")

    def reply(self) -> Json:
        """As it would be unstreamed, or as much of it as has come."""
        return self.stream.reply() if self.streams else msgspec.json.decode(self._data or b"{}")

    async def drain(self) -> None:
        """Read on from the terminal event to the end, or the connection could not be used again."""
        if not self._answer.ended:
            with suppress(TimeoutError, ProviderFailed):
                async with asyncio.timeout(_DRAIN_TIMEOUT_S):
                    while await self._answer.chunk():
                        pass

    def close(self) -> None:
        self._answer.close()
        self._settle()

    def _settle(self) -> asyncio.Future[None] | None:
        if not (bill := self._bill) or not bill.open:
            return None
        reply, usage, reply_id = None, self._envelope.usage, self._envelope.id
        if self.streams:
            reply = self._source.reply()
            usage, reply_id = reply.get("usage"), reply.get("id")
        elif bill.logs or not usage:
            reply = msgspec.json.decode(self._given)
        bill.stored_as = self._spoken.stored_as(reply_id)
        return bill.settle(self._outcome, self._spoken, usage, reply)
