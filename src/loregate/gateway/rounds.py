"""The one way to a model. Whoever asks, a call passes through `Rounds.open`."""

from collections.abc import Sequence
from contextlib import closing

from loregate.errors import BadRequest, ProviderFailed
from loregate.gateway.round import Call, ProviderRefused, Purpose, Round
from loregate.protocols import PROTOCOLS
from loregate.protocols.body import Json
from loregate.protocols.neutral import text_of
from loregate.providers.catalog import Catalog, Target
from loregate.providers.client import ProviderClient
from loregate.storage.accounts import Key


class Rounds:
    def __init__(self, catalog: Catalog, client: ProviderClient, installation_id: str) -> None:
        self._catalog = catalog
        self._client = client
        self.via = f"1.1 {installation_id}"  # a request that arrives with this in its Via header has looped

    def targets(self, key: Key | None, model: str) -> tuple[Target, ...]:
        """Of a model that a caller has named."""
        return self._catalog.resolve(model)

    async def open(self, call: Call) -> Round:
        """A round that the provider has accepted."""
        protocol, target = call.protocol, self._catalog.resolve(call.model)[0]
        if call.path != "/embeddings" and not target.provider.speaks(protocol.name):
            raise BadRequest(f'Provider "{target.provider.name}" does not speak the {protocol.name} protocol.')
        body = call.body(target)
        sent = body.replace(model=target.model)
        if body.typed("stream", bool):
            sent = protocol.with_usage(sent)
        headers = self.headers(protocol.default_headers | dict(call.headers))
        answer = await self._client.call(
            target.provider, call.path or protocol.path, sent.encode(), headers, call.query
        )
        if answer.status < 300:
            return Round(call, target, answer, body)
        with closing(answer):
            if answer.status < 400:
                raise ProviderFailed(f'Provider "{target.provider.name}" answered with a redirect: check its base_url.')
            raise ProviderRefused(target, answer.status, answer.headers(), await answer.read())

    def headers(self, forwarded: dict[str, str]) -> dict[str, str]:
        return forwarded | {"via": f"{forwarded['via']}, {self.via}" if "via" in forwarded else self.via}

    async def ask(
        self,
        request_id: str,
        key: Key,
        purpose: Purpose,
        model: str,
        system: str,
        dialogue: Sequence[str],
        schema: Json | None,
        max_tokens: int,
    ) -> str:
        """A question of the gateway's own, and the text of the answer."""
        protocol = PROTOCOLS[(self._catalog.resolve(model)[0].provider.config.protocols or ["chat"])[0]]
        body = protocol.ask(system, dialogue, schema, max_tokens)
        # A provider that is itself a loregate must not take this for a user's words.
        headers = {"x-loregate-purpose": purpose.value, "x-loregate-memory-policy": "none"}
        try:
            round_ = await self.open(Call(request_id, key, purpose, protocol, model, lambda _: body, headers=headers))
        except ProviderRefused as refusal:
            if schema and refusal.status in (400, 422):  # not every model takes an output schema
                return await self.ask(request_id, key, purpose, model, system, dialogue, None, max_tokens)
            raise
        with closing(round_):
            await round_.read()
            return text_of(protocol.reply_parts(round_.reply()))
