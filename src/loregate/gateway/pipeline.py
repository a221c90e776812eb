"""A request's way through the gateway."""

from contextlib import closing

from cachetools import TTLCache

from loregate.access.keyring import Keyring
from loregate.errors import BadRequest, LoregateError
from loregate.gateway.call import Call, Purpose
from loregate.gateway.exchange import Outlet, Request
from loregate.gateway.policy import named_subject, resolve
from loregate.gateway.remembering import RememberedTurn, Remembering
from loregate.gateway.round import ProviderRefused, Round
from loregate.gateway.rounds import Rounds
from loregate.gateway.turn import Cuts, Turn
from loregate.logs import log


class Pipeline:
    def __init__(self, rounds: Rounds, keyring: Keyring, remembering: Remembering, *, log_prompts: bool) -> None:
        self._log_prompts = log_prompts
        self._rounds = rounds
        self._keyring = keyring
        self._remembering = remembering
        self._cuts: Cuts = TTLCache(1024, ttl=24 * 3600)

    async def converse(self, request: Request, outlet: Outlet) -> None:
        policy = resolve(request, self._remembering.config, self._keyring.settings)
        outlet.memory_status = policy.header(0)
        model = self._model(request)
        if policy.extraction_model:
            self._rounds.targets(request.key, policy.extraction_model)
        if policy.active:
            turn: Turn = (remembered := RememberedTurn(request, policy, self._cuts, self._remembering))
            await remembered.prepare()
            outlet.memory_status = turn.status
        else:
            turn = Turn(request, policy, self._cuts)
        with closing(await self._open(turn, model)) as round_:
            await (_stream if round_.streams else _whole)(turn, round_, outlet)

    async def forward(self, request: Request, outlet: Outlet, purpose: Purpose, path: str) -> None:
        """A request that is no turn of a conversation."""
        call = Call(
            request.id, request.key, purpose, request.protocol, self._model(request), lambda _: request.body, path,
            request.forwarded, request.query, self._subject(request, None),
        )  # fmt: skip
        with closing(await self._rounds.open(call)) as round_:
            await outlet.whole(round_.status, round_.headers, await round_.read())

    def _model(self, request: Request) -> str:
        if not (model := request.body.typed("model", str)):
            raise BadRequest("model: this field is required.", param="model")
        if len(model) > 256 or "\0" in model:
            raise BadRequest("model: expected a name of at most 256 characters.", param="model")
        self._rounds.targets(request.key, model)
        return model

    def _subject(self, request: Request, known: str | None) -> str | None:
        """A logged prompt is erased with its subject, whether or not memory was on for it."""
        return known or (named_subject(request, self._remembering.config) if self._log_prompts else None)

    async def _open(self, turn: Turn, model: str) -> Round:
        request = turn.request
        call = Call(
            request.id, request.key, Purpose.CHAT, request.protocol, model, lambda _: turn.body(), None,
            request.forwarded, request.query, self._subject(request, turn.policy.subject), turn.recalled, turn.quotes,
        )  # fmt: skip
        try:
            return await self._rounds.open(call)
        except ProviderRefused as refusal:
            if refusal.status == 400 and request.protocol.rejects_reasoning(refusal.body) and turn.cut_reasoning():
                log.info("the provider refused earlier reasoning; trying again without it", request_id=request.id)
                return await self._rounds.open(call)
            raise


async def _whole(turn: Turn, round_: Round, outlet: Outlet) -> None:
    data = await round_.read()
    if turn.keeps_reply:
        reply = round_.reply()
        await turn.commit(reply, finished=turn.request.protocol.succeeded(reply))
        outlet.memory_status = turn.status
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
