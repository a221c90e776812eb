"""The one way to a model. Whoever asks, a call passes through `Rounds.open`."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatchcase

from loregate.errors import BadRequest, Forbidden, ProviderFailed
from loregate.gateway.accounting import ABANDONED, Accounting
from loregate.gateway.call import Call, Purpose
from loregate.gateway.round import ProviderRefused, Round
from loregate.hooks import Hooks
from loregate.hooks import Round as RoundEvent
from loregate.protocols import PROTOCOLS
from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import text_of
from loregate.providers.catalog import Catalog, Target
from loregate.providers.client import Answer, ProviderClient
from loregate.storage.accounts import Key


class Rounds:
    def __init__(
        self, catalog: Catalog, client: ProviderClient, accounting: Accounting, hooks: Hooks, installation_id: str
    ) -> None:
        self._catalog = catalog
        self._client = client
        self._accounting = accounting
        self._hooks = hooks
        self.via = f"1.1 {installation_id}"  # a request that arrives with this in its Via header has looped

    def targets(self, key: Key, model: str) -> tuple[Target, ...]:
        """Of a model that a caller has named."""
        targets = self._catalog.resolve(model)
        if not self.allows(key, model):
            raise Forbidden(f'This key may not use the model "{model}".', code="model_not_allowed", param="model")
        return targets

    def allows(self, key: Key, model: str) -> bool:
        """A name that is no alias counts both as it was given and as PROVIDER/MODEL."""
        if key.models is None:
            return True
        names = {model} if model in self._catalog.aliases else {model, self._catalog.resolve(model)[0].name}
        return any(fnmatchcase(name, pattern) for pattern in key.models for name in names)

    async def open(self, call: Call) -> Round:
        """A round that has been admitted, and that the provider has accepted."""
        protocol, target = call.protocol, self._catalog.resolve(call.model)[0]
        if call.path != "/embeddings" and not target.provider.speaks(protocol.name):
            raise BadRequest(f'Provider "{target.provider.name}" does not speak the {protocol.name} protocol.')
        body = call.body(target)
        if self._hooks.watch_rounds:
            body = await self._hooked(call, target, body)
        sent = body.replace(model=target.model)
        data = (protocol.with_usage(sent) if body.typed("stream", bool) else sent).encode()
        headers = self.headers(protocol.default_headers | dict(call.headers))
        if call.purpose is Purpose.COUNT_TOKENS:  # no model runs
            return Round(call, target, await self._send(call, target, data, headers), body, None)
        bill = await self._accounting.admit(call, target, data)
        try:
            return Round(call, target, await self._send(call, target, data, headers), body, bill)
        except ProviderFailed as error:
            if isinstance(error, ProviderRefused) or error.code == "provider_unreachable":
                settling = bill.refused(error.status, error.body if isinstance(error, ProviderRefused) else b"null")
            else:  # it may have been at work
                settling = bill.settle(error.status, None, None)
            if settling:
                await asyncio.shield(settling)
            raise
        except BaseException:
            bill.settle(ABANDONED, None, None)
            raise

    async def _send(self, call: Call, target: Target, data: bytes, headers: dict[str, str]) -> Answer:
        answer = await self._client.call(target.provider, call.path or call.protocol.path, data, headers, call.query)
        if answer.status < 300:
            return answer
        with closing(answer):
            if answer.status < 400:
                message = f'Provider "{target.provider.name}" answered with a redirect: check its base_url.'
                raise ProviderFailed(message, code="provider_unreachable")
            raise ProviderRefused(target, answer.status, answer.headers(), await answer.read())

    async def _hooked(self, call: Call, target: Target, body: Body) -> Body:
        key, fields = call.key, Body.parse(body.encode())  # a copy: a hook must not change what the ledger keeps
        key_id, user_id, team_id = (key.id, key.user_id, key.team_id) if key else (None, None, None)
        decoded = {name: fields.get(name) for name in fields.fields}
        await self._hooks.run(
            RoundEvent(
                call.request_id, call.purpose.value, key_id, user_id, team_id, call.protocol.name, target.name, decoded
            )
        )
        return Body(decoded)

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
