"""The one way to a model. Whoever asks, a call passes through `Rounds.open`."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatchcase

from loregate.errors import BadRequest, Forbidden, NotFound, ProviderFailed
from loregate.gateway.accounting import ABANDONED, Accounting
from loregate.gateway.call import Call, Purpose
from loregate.gateway.crossing import Crossing
from loregate.gateway.round import ProviderRefused, Round
from loregate.gateway.routing import Health, Plan
from loregate.hooks import Hooks
from loregate.hooks import Round as RoundEvent
from loregate.logs import log
from loregate.protocols import PROTOCOLS
from loregate.protocols.base import Protocol
from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Format, text_of
from loregate.providers.catalog import Catalog, Provider, Target
from loregate.providers.client import Answer, ProviderClient
from loregate.storage.accounts import Key

_CHAT = PROTOCOLS["chat"]
NO_SUCH_ROUTE = (404, 405, 501)


class Rounds:
    def __init__(
        self, catalog: Catalog, client: ProviderClient, accounting: Accounting, hooks: Hooks, installation_id: str
    ) -> None:
        self._catalog = catalog
        self._client = client
        self._accounting = accounting
        self._hooks = hooks
        self._health = Health()
        self._lacks: set[tuple[Provider, str]] = set()  # protocols that a provider has turned out not to speak
        self._plain: set[Target] = set()  # models that have turned out not to reason
        self.via = f"1.1 {installation_id}"  # a request that arrives with this in its Via header has looped

    @property
    def first_alias(self) -> str | None:
        return next(iter(self._catalog.aliases), None)

    def targets(self, key: Key, model: str) -> tuple[Target, ...]:
        """Of a model that a caller has named."""
        targets = self._catalog.resolve(model)
        if not self.allows(key, model):
            raise Forbidden(f'This key may not use the model "{model}".', code="model_not_allowed", param="model")
        return targets

    def is_configured(self, model: str) -> bool:
        """Unlike a bare name, which a sole provider is sent whether it has that model or not."""
        return model in self._catalog.aliases or self._catalog.names_provider(model)

    def allows(self, key: Key, model: str) -> bool:
        """A name that is no alias counts both as it was given and as PROVIDER/MODEL."""
        if key.models is None:
            return True
        names = {model} if model in self._catalog.aliases else {model, self._catalog.resolve(model)[0].name}
        return any(fnmatchcase(name, pattern) for pattern in key.models for name in names)

    def speaks(self, target: Target, protocol: Protocol) -> bool:
        return target.provider.speaks(protocol.name) and (target.provider, protocol.name) not in self._lacks

    def provider_stores(self, model: str) -> bool:
        """Whether a response to this model can be continued at its provider. A fallback would not have it."""
        try:
            target, *others = self._catalog.resolve(model)
        except BadRequest, NotFound:  # which the request is told in its turn
            return True
        return not others and target.provider.config.stores_responses and self.speaks(target, PROTOCOLS["responses"])

    async def open(self, call: Call) -> Round:
        """A round that has been admitted, and that a provider has accepted. Each attempt is a round."""
        targets = self._catalog.resolve(call.model)
        if not (config := self._catalog.models.get(call.model)) or call.purpose is Purpose.COUNT_TOKENS:
            return await self._at(call, targets[0])
        if call.path:  # vectors from another model could not be compared with the first's
            targets = tuple(each for each in targets if each.model == targets[0].model)
        plan = Plan(self._health, call, targets, config)
        for target in plan.steps():
            if not isinstance(target, Target):
                await asyncio.sleep(target)
                continue
            try:
                round_ = await self._at(call, target)
                await round_.begin()
            except ProviderFailed as error:
                if not plan.failed(target, error):
                    raise
            except (BadRequest, Forbidden) as error:
                if error.code not in ("untranslatable", "unpriced_model") or not plan.skip(target):
                    raise
            else:
                plan.served(target)
                return round_
        raise plan.failure()

    async def _at(self, call: Call, target: Target) -> Round:
        """A provider whose protocols are not configured is taken to speak all, until one's route is not there."""
        configured, protocol = target.provider.config.protocols, call.protocol
        if call.path is None and (call.own or not self.speaks(target, protocol)):
            return await self._attempt(call, target, PROTOCOLS[configured[0]] if configured else _CHAT)
        try:
            return await self._attempt(call, target, protocol)
        except ProviderRefused as refusal:
            if configured or call.path or protocol is _CHAT or refusal.status not in NO_SUCH_ROUTE:
                raise
            if protocol.continues(call.body):  # it may be that which was not found
                raise
        round_ = await self._attempt(call, target, _CHAT)
        log.info(f'provider "{target.provider.name}" does not speak {protocol.name}: translating from now on')
        self._lacks.add((target.provider, protocol.name))
        return round_

    async def _attempt(self, call: Call, target: Target, spoken: Protocol) -> Round:
        reasons = target not in self._plain
        try:
            return await self._round(call, target, spoken, reasons=reasons)
        except ProviderRefused as refusal:
            if not (reasons and refusal.rejects_effort):
                raise
        round_ = await self._round(call, target, spoken, reasons=False)
        self._plain.add(target)
        return round_

    async def _round(self, call: Call, target: Target, spoken: Protocol, *, reasons: bool) -> Round:
        body = await self._hooked(call, target, call.body) if self._hooks.watch_rounds else call.body
        crossing = Crossing(call, body, target, spoken, reasons=reasons)
        if call.purpose is Purpose.COUNT_TOKENS:  # no model runs
            return Round(crossing, await self._send(crossing), None)
        bill = await self._accounting.admit(call, target, crossing.data)
        try:
            return Round(crossing, await self._send(crossing, bill.span.headers if bill.span else None), bill)
        except ProviderFailed as error:
            if isinstance(error, ProviderRefused) or error.code == "provider_unreachable":
                settling = bill.refused(error.status, error.body if isinstance(error, ProviderRefused) else b"null")
            else:  # it may have been at work
                settling = bill.settle(error.status, spoken, None, None)
            if settling:
                await asyncio.shield(settling)
            raise
        except BaseException:
            bill.settle(ABANDONED, spoken, None, None)
            raise

    async def _send(self, crossing: Crossing, trace: dict[str, str] | None = None) -> Answer:
        provider, headers = crossing.target.provider, self.headers(crossing.headers)
        if trace:
            headers |= trace
        answer = await self._client.call(
            provider, crossing.path, crossing.data, headers, crossing.query, crossing.target.model
        )
        if answer.status < 300:
            return answer
        with closing(answer):
            if answer.status < 400:
                message = f'Provider "{provider.name}" answered with a redirect: check its base_url.'
                raise ProviderFailed(message, code="provider_unreachable")
            raise ProviderRefused(crossing, answer.status, answer.headers(), await answer.read())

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
    ) -> str:
        """A question of the gateway's own, and the text of the answer."""
        said = [{"role": "assistant" if turn % 2 else "user", "content": text} for turn, text in enumerate(dialogue)]
        body = _CHAT.options.with_format(_CHAT.dialect.request(system, said), Format(schema) if schema else None)
        # A provider that is itself a loregate must not take this for a user's words.
        headers = {"x-loregate-purpose": purpose.value, "x-loregate-memory-policy": "none"}
        try:
            round_ = await self.open(
                Call(request_id, key, purpose, _CHAT, model, body.replace(model=model), headers=headers, own=True)
            )
        except ProviderRefused as refusal:
            if schema and refusal.status in (400, 422):  # not every model takes an output schema
                return await self.ask(request_id, key, purpose, model, system, dialogue, None)
            raise
        with closing(round_):
            await round_.read()
            if not schema and _CHAT.truncated(round_.reply()):
                raise ProviderFailed("The model ran out of tokens before the end of its answer.")
            return text_of(_CHAT.reply_parts(round_.reply()))
