"""A call as one target is to get it: as it came where the provider speaks its protocol, and else translated."""

import re

from stringzilla import contains

from loregate.gateway.call import Call
from loregate.protocols import seal
from loregate.protocols.base import Protocol
from loregate.protocols.body import Body
from loregate.protocols.translation import Translation
from loregate.providers.catalog import Target
from loregate.stamps import new_id

_SEAL = seal.MARK.encode()
# Vendors' headers, such as betas, mean something in their own protocol alone.
_NEUTRAL_HEADERS = ("via", "trace", "x-loregate-", "user-agent", "http-referer", "x-title")
# How Ollama and OpenAI say that a model takes no effort at all. The coding clients always ask for one.
_NEVER_REASONS = re.compile(rb"does not support thinking|(?:Unsupported parameter: '|supplied: )reasoning[._]effort")


class Crossing:
    __slots__ = ("body", "call", "data", "headers", "path", "query", "spoken", "target", "translation")

    def __init__(self, call: Call, body: Body, target: Target, spoken: Protocol, *, reasons: bool = True) -> None:
        """`body` is the call's, as the hooks have left it."""
        self.call, self.target, self.spoken = call, target, spoken
        self.path, self.query, headers = call.path or spoken.path, call.query, call.headers
        self.translation: Translation | None = None
        if spoken is not call.protocol:
            self.translation = Translation(call.protocol, spoken, body, target.name, new_id("")[1:])
            body = self.translation.request(target.model, target.provider.config.default_max_tokens, reasons=reasons)
            self.query, headers = "", {k: v for k, v in headers.items() if k.startswith(_NEUTRAL_HEADERS)}
        self.headers = {**spoken.default_headers, **headers}
        self.body, self.data = body, self._encoded(body)
        if not self.translation and contains(self.data, _SEAL) and spoken.history_field in body:
            self.data = self._encoded(_without_seals(spoken, body))

    def effort_refused(self, answer: bytes) -> bool:
        return self.translation is not None and _NEVER_REASONS.search(answer) is not None

    def _encoded(self, body: Body) -> bytes:
        sent = body.replace(model=self.target.model)
        return (self.spoken.with_usage(sent) if body.typed("stream", bool) else sent).encode()


def _without_seals(protocol: Protocol, body: Body) -> Body:
    """Another target made that reasoning, and this one would refuse it."""
    items = protocol.items(body)
    protocol.messages(items)  # refuses one of the wrong shape
    kept = protocol.drop_reasoning(items, lambda native: any(map(seal.is_seal, protocol.dialect.proofs(native))))
    return protocol.with_items(body, kept)
