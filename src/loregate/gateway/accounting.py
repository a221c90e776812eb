"""A round's admission and its usage row."""

import asyncio
import re
from typing import TYPE_CHECKING

from stringzilla import contains

from loregate import underway
from loregate.access.counters import Counters
from loregate.access.counters.base import Ticket
from loregate.access.keyring import Keyring
from loregate.access.limits import Holders
from loregate.access.meter import Meter
from loregate.errors import Forbidden
from loregate.gateway.call import Call, Purpose
from loregate.gateway.prompt_log import redacted
from loregate.protocols.base import Protocol
from loregate.protocols.body import MISSHAPEN, Json, encode
from loregate.protocols.neutral import Usage, estimate_tokens
from loregate.providers.catalog import Target
from loregate.providers.prices import Price, Prices
from loregate.stamps import now
from loregate.storage.usage import Prompt, UsageRow
from loregate.telemetry.metrics import Metrics

if TYPE_CHECKING:
    from loregate.telemetry.traces import Traces

# The status of a round that the client left, as nginx has it.
ABANDONED = 499

_INLINE_FILE = re.compile(rb'(?:base64,|"data": ?")[A-Za-z0-9+/=]{4000,}+')
_TOKENS_IN_A_FILE = 1500
_NO_HOLDERS = Holders()
_NOTHING = Usage()
# The gateway's own rounds are full of memories that no request names, so their text is never logged.
_BACKGROUND = (Purpose.EXTRACTION, Purpose.CONDENSATION, Purpose.MEMORY_EMBEDDING)


class Accounting:
    def __init__(
        self,
        keyring: Keyring,
        counters: Counters,
        prices: Prices,
        meter: Meter,
        metrics: Metrics,
        traces: Traces | None,
        *,
        log_prompts: bool,
    ) -> None:
        self.counters, self.metrics, self.traces = counters, metrics, traces
        self.prompt_log = meter if log_prompts else None
        self._keyring = keyring
        self._prices = prices

    async def admit(self, call: Call, target: Target, sent: bytes) -> Bill:
        holders = await self._keyring.holders(call.key) if call.key else _NO_HOLDERS
        if call.purpose in _BACKGROUND:
            holders = Holders(budgeted=holders.budgeted)
        price = self._prices.of(call.model, target)
        if price is None and holders.budgeted:
            raise Forbidden(
                f'"{target.name}" has no price, so it cannot be used under the {holders.budgeted[0].kind}\'s budget. '
                "An administrator can give it input_price and output_price in a [models.ALIAS] section.",
                code="unpriced_model",
            )
        ticket = await self.counters.admit(holders, estimate_input(sent) if holders.rated else 0)
        return Bill(self, call, target, price, ticket, sent)


class Bill:
    """Open from a round's admission until `settle`, which counts only the first time."""

    __slots__ = (
        "_accounting",
        "_call",
        "_price",
        "_sent",
        "_started",
        "_target",
        "_ticket",
        "open",
        "span",
        "stored_as",
    )

    def __init__(
        self, accounting: Accounting, call: Call, target: Target, price: Price | None, ticket: Ticket, sent: bytes
    ) -> None:
        self._accounting, self._call, self._target = accounting, call, target
        self._price, self._ticket, self._sent = price, ticket, sent
        self._started = now()
        self.span = accounting.traces and accounting.traces.round(target, call.purpose.value)
        self.open = True
        self.stored_as: str | None = None

    @property
    def logs(self) -> bool:
        return self._accounting.prompt_log is not None and self._call.purpose not in _BACKGROUND

    def refused(self, status: int, body: bytes = b"null") -> asyncio.Future[None] | None:
        """The provider did no work."""
        return self._settle(status, _NOTHING, False, body)

    def settle(
        self, status: int, protocol: Protocol, reported: Json | None, reply: Json | None
    ) -> asyncio.Future[None] | None:
        """In the provider's protocol. `reply` is needed where it is logged, and where usage has to be estimated."""
        usage = _NOTHING
        try:
            usage = protocol.usage(reported) if reported else _NOTHING
        except (*MISSHAPEN, OverflowError):
            reported = None
        if estimated := not reported or status >= 300:
            written = estimate_tokens(protocol.written(reply or {}))
            usage = Usage(
                usage.input or estimate_input(self._sent),
                max(usage.output, written),
                usage.cache_read,
                usage.cache_write,
            )
        return self._settle(status, usage, estimated, encode(reply) if self.logs else b"")

    def _settle(self, status: int, usage: Usage, estimated: bool, reply: bytes) -> asyncio.Future[None] | None:
        if not self.open:
            return None
        self.open = False
        call, key, moment = self._call, self._call.key, now()
        row = UsageRow(
            moment,
            call.request_id,
            call.purpose.value,
            key.id if key else None,
            key.user_id if key else None,
            key.team_id if key else None,
            self._target.name,
            call.model,
            status,
            usage.input,
            usage.output,
            usage.cache_read,
            usage.cache_write,
            usage.reasoning,
            None if self._price is None else 0.0 if usage is _NOTHING else self._price.cost(usage),
            estimated,
            (moment - self._started) // 1000,
            " ".join(call.recalled),
            self.stored_as,
        )
        self._accounting.metrics.rounds.append(row)
        if self.span:
            self.span.end(row)
        if call.purpose not in _BACKGROUND and (request := underway.current.get()):
            request.first_round_began, request.last_round_ended = request.first_round_began or self._started, moment
        if (log := self._accounting.prompt_log) and self.logs and key:
            sent, quotes, subject = self._sent, call.quotes, call.subject or ""
            log.add_prompt(
                lambda: Prompt(
                    call.request_id, moment, key.owner, subject, redacted(sent, quotes), redacted(reply, quotes)
                )
            )
        return self._accounting.counters.settle(self._ticket, row)


def estimate_input(sent: bytes) -> int:
    """An inline image or file counts as a usual one, not by its bytes."""
    files = [found.end() - found.start() for found in _INLINE_FILE.finditer(sent)] if contains(sent, b"base64") else []
    return estimate_tokens(len(sent) - sum(files)) + _TOKENS_IN_A_FILE * len(files)
