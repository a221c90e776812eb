"""One request as the pipeline sees it, with memory or without."""

from collections.abc import Callable, Sequence

from cachetools import TTLCache

from loregate.gateway.call import Call, Purpose
from loregate.gateway.exchange import Request
from loregate.gateway.history import reasoning_hash
from loregate.gateway.ledger import without_reasoning
from loregate.gateway.policy import Policy
from loregate.gateway.round import ProviderRefused, Round
from loregate.gateway.rounds import Rounds
from loregate.gateway.thread import Thread
from loregate.logs import log
from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Reasoning
from loregate.storage.ledger import Quote

# For each key, the reasoning that a provider has refused. A relayed request has no ledger to remember that in.
Cuts = TTLCache[str, frozenset[bytes]]
_MOST_CUTS_FOR_A_KEY = 4096


Shape = Callable[[Body], Body]  # a last change to what one round is sent


def as_it_is(body: Body) -> Body:
    return body


class Turn:
    """Adds nothing: the plain relay."""

    recalled: Sequence[str] = ()  # the memories that this turn brought in
    quotes: Sequence[Quote] = ()  # all that the model has in view

    def __init__(self, request: Request, policy: Policy, cuts: Cuts, thread: Thread) -> None:
        self.thread = thread
        self.request = request
        self.policy = policy
        self._cuts = cuts

    @property
    def status(self) -> str:
        return self.policy.header(len(self.recalled))

    async def open(self, rounds: Rounds, purpose: Purpose, shape: Shape) -> Round:
        try:
            round_ = await rounds.open(self._call(purpose, shape))
        except ProviderRefused as refusal:
            if not (refusal.rejects_reasoning and self.cut_reasoning()):
                raise
            log.info("the provider refused earlier reasoning; trying again without it", request_id=self.request.id)
            round_ = await rounds.open(self._call(purpose, shape))
        if round_.translation:
            self.thread.own()
        return round_

    def _call(self, purpose: Purpose, shape: Shape) -> Call:
        request = self.request
        return Call(
            request.id, request.key, purpose, request.protocol, request.body.get("model"), shape(self.body()),
            None, request.forwarded, request.query, self.policy.subject, self.recalled, self.quotes,
        )  # fmt: skip

    def body(self) -> Body:
        """What the provider is sent."""
        protocol, body = self.request.protocol, self.request.body
        if not self._cuts or not (cut := self._cuts.get(self.request.key.id)) or cut.isdisjoint(self._reasoning()):
            return body
        return protocol.with_items(body, without_reasoning(protocol, protocol.items(body), cut))

    def cut_reasoning(self) -> bool:
        """The provider has refused the history's reasoning. False if there is none to drop."""
        cut, refused = self._cuts.get(self.request.key.id, frozenset()), self._reasoning()
        if refused <= cut:
            return False
        self._cuts[self.request.key.id] = refused | (cut if len(cut) < _MOST_CUTS_FOR_A_KEY else frozenset())
        return True

    @property
    def keeps_reply(self) -> bool:
        return self.thread.keeps

    async def commit(self, reply: Json, *, finished: bool) -> None:
        """Runs before the reply's last event. A reply that is not `finished` is as much as the client was sent."""
        if finished:
            await self.thread.commit(reply, self.policy.subject)

    def _reasoning(self) -> frozenset[bytes]:
        protocol = self.request.protocol
        parts = (part for message in protocol.messages(protocol.items(self.request.body)) for part in message.parts)
        return frozenset(reasoning_hash(part.native) for part in parts if isinstance(part, Reasoning))
