"""A request's way through the gateway."""

from contextlib import closing

from cachetools import TTLCache
from msgspec import structs

from loregate.access.keyring import Keyring
from loregate.errors import BadRequest, Forbidden, LoregateError
from loregate.gateway import offer
from loregate.gateway.accounting import estimate_input
from loregate.gateway.call import Call, Purpose
from loregate.gateway.exchange import Outlet, Request
from loregate.gateway.loop import ToolLoop
from loregate.gateway.offer import Terms
from loregate.gateway.policy import named_subject, resolve
from loregate.gateway.remembering import RememberedTurn, Remembering
from loregate.gateway.round import ProviderRefused, Round
from loregate.gateway.rounds import NO_SUCH_ROUTE, Rounds
from loregate.gateway.thread import UNKEPT, Thread
from loregate.gateway.tool_turns import ToolTurns
from loregate.gateway.turn import Cuts, Shape, Turn, as_it_is
from loregate.logs import log
from loregate.protocols.body import encode


class Pipeline:
    def __init__(
        self, rounds: Rounds, keyring: Keyring, remembering: Remembering, tools: ToolTurns, *, log_prompts: bool
    ) -> None:
        self._log_prompts = log_prompts
        self._rounds = rounds
        self._keyring = keyring
        self._remembering = remembering
        self._tools = tools
        self._cuts: Cuts = TTLCache(1024, ttl=24 * 3600)

    async def converse(self, request: Request, outlet: Outlet, thread: Thread = UNKEPT) -> None:
        settings = self._keyring.settings(request.key)
        policy = resolve(request, self._remembering.config, settings, thread.standing)
        outlet.report(policy.header(0))
        self._model(request)
        if policy.extraction_model:
            self._rounds.targets(request.key, policy.extraction_model)
        request, asked = offer.take(request)
        if not policy.active:
            if asked.memory is not None:
                raise Forbidden(f"tools: memory is off for this request ({policy.reason}).", code="memory_not_allowed")
            if asked.external or thread.may_keep or self._log_prompts:  # what is kept is erased with its subject
                policy = structs.replace(
                    policy, subject=named_subject(request, self._remembering.config, thread.standing)
                )
        thread.admit(policy)
        if not (policy.active or asked.external or thread.earlier):
            return await self._answer(Turn(request, policy, self._cuts, thread), outlet)
        turn = RememberedTurn(request, policy, self._cuts, thread, self._remembering)
        if not asked.external and asked.memory is None and settings.mode == "inject":
            await turn.restore()
            await turn.recall()
            return await self._answer(turn, outlet)
        terms = Terms.of(request)
        async with self._tools.prepare(turn, asked, terms, settings) as toolset:
            if not toolset:
                return await self._answer(turn, outlet, as_it_is if terms.tools else offer.without_choice)
            outlet.report(turn.status)
            return await ToolLoop(self._rounds, turn, toolset, terms, outlet).run(asked.rounds)

    async def forward(self, request: Request, outlet: Outlet, purpose: Purpose, path: str) -> None:
        """A request that is no turn of a conversation."""
        subject = named_subject(request, self._remembering.config, UNKEPT.standing) if self._log_prompts else None
        call = Call(
            request.id, request.key, purpose, request.protocol, self._model(request), request.body, path,
            request.forwarded, request.query, subject,
        )  # fmt: skip
        with closing(await self._rounds.open(call)) as round_:
            await outlet.whole(round_.status, round_.headers, await round_.read())

    async def count_tokens(self, request: Request, outlet: Outlet) -> None:
        """An estimate, where the provider has no count to give."""
        request, _ = offer.take(request)
        if self._rounds.speaks(self._rounds.targets(request.key, self._model(request))[0], request.protocol):
            try:
                return await self.forward(
                    request, outlet, Purpose.COUNT_TOKENS, f"{request.protocol.path}/count_tokens"
                )
            except ProviderRefused as refusal:
                if refusal.status not in NO_SUCH_ROUTE:
                    raise
        request.protocol.messages(request.protocol.items(request.body))  # refuses one of the wrong shape
        counted = encode({"input_tokens": estimate_input(request.body.without("model").encode())})
        return await outlet.whole(200, [(b"content-type", b"application/json")], counted)

    def _model(self, request: Request) -> str:
        if not (model := request.body.typed("model", str)):
            raise BadRequest("model: this field is required.", param="model")
        self._rounds.targets(request.key, model)
        return model

    async def _answer(self, turn: Turn, outlet: Outlet, shape: Shape = as_it_is) -> None:
        """In one round."""
        outlet.report(turn.status)
        with closing(await turn.open(self._rounds, Purpose.CHAT, shape)) as round_:
            await (_stream if round_.streams else _whole)(turn, round_, outlet)


async def _whole(turn: Turn, round_: Round, outlet: Outlet) -> None:
    data = await round_.read()
    if turn.keeps_reply:
        reply = round_.reply()
        await turn.commit(reply, finished=turn.request.protocol.succeeded(reply))
        outlet.report(turn.status)
    await outlet.whole(round_.status, round_.headers, data)


async def _stream(turn: Turn, round_: Round, outlet: Outlet) -> None:
    stream, last = round_.stream, b""
    await outlet.start(round_.headers)
    try:
        while frames := await round_.frames():
            await outlet.send(frames)
        last = stream.last
    except LoregateError as error:
        log.warning("a stream broke", request_id=turn.request.id, cause=error.message)
        last = stream.error_frames(error)
    finally:
        # Also when the client has left: it may resend as much of the reply as it got.
        if turn.keeps_reply:
            await turn.commit(round_.reply(), finished=stream.finished)
    await outlet.end(last)
    await round_.drain()
