"""One physical model call, from the provider's first byte to its last."""

import asyncio
from contextlib import suppress

import msgspec
from msgspec import Struct

from loregate.errors import ProviderFailed
from loregate.gateway.accounting import ABANDONED, Bill
from loregate.gateway.call import Call
from loregate.protocols import sse
from loregate.protocols.base import Assembler, error_message
from loregate.protocols.body import Body, Json
from loregate.providers.catalog import Target
from loregate.providers.client import Answer

_DRAIN_TIMEOUT_S = 1


class ProviderRefused(ProviderFailed):
    """A provider's error answer, which goes to the client as it came."""

    def __init__(self, target: Target, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        super().__init__(f'Provider "{target.provider.name}" answered {status}.')
        self.status = status
        self.relayed_headers = headers
        self.body = body


class _Envelope(Struct):
    usage: Json | None = None


_decode_envelope = msgspec.json.Decoder(_Envelope).decode


class Round:
    """`read` it, or call `frames` until that gives None; then `close` it, whatever happened."""

    def __init__(self, call: Call, target: Target, answer: Answer, body: Body, bill: Bill | None) -> None:
        self.target = target
        self.status = answer.status
        self.headers = answer.headers()
        self.streams = answer.streams
        self._call = call
        self._answer = answer
        self._bill = bill
        self._outcome = ABANDONED
        self._data = b"{}"
        self._usage: Json | None = None
        if self.streams:
            self.stream: Assembler = call.protocol.assembler(body)
            self._framer = sse.Framer()

    async def read(self) -> bytes:
        try:
            data = await self._answer.read()
            try:
                self._usage = _decode_envelope(data).usage
            except (ValueError, RecursionError):
                raise ProviderFailed(
                    f'Provider "{self.target.provider.name}" did not answer with a JSON object.'
                ) from None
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
        try:
            while not stream.last:
                chunk = await self._answer.chunk()
                if frames := stream.feed(self._framer.feed(chunk) if chunk else self._framer.rest()):
                    return frames
                if not chunk:
                    stream.close()
        except ProviderFailed as error:
            self._outcome = error.status
            raise
        self._outcome = self.status if stream.finished else ProviderFailed.status
        if settling := self._settle():
            await asyncio.shield(settling)
        return None

    def require_success(self) -> None:
        """For a caller that cannot pass a stream's error event on as it is."""
        if not self.stream.finished:
            raise ProviderFailed(error_message(sse.parse(self.stream.last.strip())) or "The provider's stream failed.")

    def reply(self) -> Json:
        """As it would be unstreamed, or as much of it as has come."""
        return self.stream.reply() if self.streams else msgspec.json.decode(self._data)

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

    def _settle(self) -> "asyncio.Future[None] | None":
        if not (bill := self._bill) or not bill.open:
            return None
        reply = self.reply() if self.streams or bill.logs or not self._usage else None
        return bill.settle(self._outcome, reply.get("usage") if reply else self._usage, reply)
