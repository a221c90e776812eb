"""The tool loop.

Invariant: the client gets one well-formed reply with no trace of a hidden call, and the ledger gets the turn as the
provider saw it, each hidden call with its result.
"""

import asyncio
from contextlib import ExitStack, closing

import msgspec

from loregate.errors import LoregateError, ProviderFailed
from loregate.gateway import offer
from loregate.gateway.call import Purpose
from loregate.gateway.exchange import Outlet
from loregate.gateway.offer import Terms
from loregate.gateway.remembering import RememberedTurn
from loregate.gateway.round import Round
from loregate.gateway.rounds import Rounds
from loregate.gateway.turn import Shape
from loregate.gateway.voice import Voice
from loregate.logs import log
from loregate.protocols.body import MISSHAPEN, Body, Json, encode
from loregate.protocols.neutral import Choice, Message, Text, ToolCall, ToolResult, estimate_tokens
from loregate.tools.base import Result
from loregate.tools.composite import Composite, failed

# Under a smaller cap, or a format, the tools are used in rounds of their own, with this many tokens.
PREPARATION_TOKENS = 4096
_MOST_CALLS_IN_A_ROUND = 32
# Told nothing, a model whose tools are disabled may write its next call as text.
_NO_MORE_CALLS = "\n(This tool cannot be called again in this turn. Answer the user now.)"
_RAN_OUT = "(Your preparation ran out of tokens. Its unfinished output was dropped, and saved nothing. Now answer.)"


class ToolLoop:
    def __init__(self, rounds: Rounds, turn: RememberedTurn, toolset: Composite, terms: Terms, outlet: Outlet) -> None:
        self._rounds, self._turn, self._toolset, self._terms, self._outlet = rounds, turn, toolset, terms, outlet
        self._protocol, body = turn.request.protocol, turn.request.body
        self._splicer = self._protocol.splicer(body, toolset.names)
        self._voice = Voice(outlet, self._splicer, self._protocol.assembler(body))
        self._open_rounds = ExitStack()
        self._round: Round | None = None
        self._shown: list[Json] = []  # the replies that the client gets, but for their hidden calls
        self._answered = False
        self._reminder = ""
        self._unrecorded: Round | None = None  # one that the client is being shown, and that the turn lacks so far

    async def run(self, most_rounds: int) -> None:
        voice, turn = self._voice, self._turn
        with self._open_rounds:
            self._open_rounds.callback(voice.hush)
            try:
                await self._converse(most_rounds)
                reply = self._merged()
            except BaseException as error:
                voice.hush()
                if not voice.started:
                    raise
                # The client may resend as much of the reply as it got.
                await self._commit(voice.heard.reply(), finished=False)
                if not isinstance(error, LoregateError):
                    raise
                log.warning("a stream broke", request_id=turn.request.id, cause=error.message)
                return await voice.fail(error)
            await self._commit(reply, finished=self._protocol.succeeded(reply))
            assert self._round
            if voice.streams:
                await voice.finish(reply)
                return await self._round.drain()
            self._outlet.report(turn.status)
            return await self._outlet.whole(self._round.status, self._round.headers, encode(reply))

    async def _converse(self, most_rounds: int) -> None:
        terms = self._terms
        prepares = terms.lets_call and (terms.formatted or (terms.cap or PREPARATION_TOKENS) < PREPARATION_TOKENS)
        for number in range(1, most_rounds + 1):
            self._reminder = _NO_MORE_CALLS if number == most_rounds else ""
            if await (self._prepare() if prepares else self._step()):
                break
        if not self._answered:
            await self._ask(self._without_tools, show=True)

    async def _step(self) -> bool:
        """One round that the client is shown. True if no more are needed."""
        return await self._follow_up((await self._ask(self._with_tools, show=True))[0])

    async def _follow_up(self, reply: Json) -> bool:
        hidden, theirs = self._calls(reply)
        runs = bool(hidden) and not self._protocol.truncated(reply)
        if runs:
            await self._run(reply, self._items(reply), hidden)
            self._unrecorded = None
        self._answered = theirs or not runs
        return self._answered

    async def _prepare(self) -> bool:
        """One round that the client is shown only if it can stand as the answer. True if no more are needed."""
        reply, held = await self._ask(self._preparing, show=False)
        hidden, theirs = self._calls(reply)
        if self._protocol.truncated(reply):
            self._turn.add_round(self._protocol.write(Message("user", [Text(_RAN_OUT)])), [])
            return True
        if (theirs or not hidden) and self._can_stand(reply):
            self._shown.append(reply)
            self._unrecorded = self._round
            await self._voice.relay(held)
            return await self._follow_up(reply)
        if not hidden:
            return True
        items = self._protocol.drop_calls(self._items(reply), lambda call: call.name not in self._toolset.names)
        return all(result.final for result in await self._run(reply, items, hidden))

    def _can_stand(self, reply: Json) -> bool:
        reported = self._protocol.usage(reply.get("usage") or {}).output
        used = max(reported, estimate_tokens(self._protocol.written(reply)))
        return not self._terms.formatted and used <= (self._terms.cap or 0)

    def _with_tools(self, body: Body) -> Body:
        return self._protocol.options.with_tools(body, self._toolset.tools)

    def _preparing(self, body: Body) -> Body:
        options = self._protocol.options
        body = options.with_cap(self._with_tools(body), max(self._terms.cap or 0, PREPARATION_TOKENS))
        return options.with_format(body, None) if self._terms.formatted else body

    def _without_tools(self, body: Body) -> Body:
        """Keeping the definitions keeps the cache, but no choice can disable them and not the client's."""
        if self._terms.tools:
            return offer.without_choice(body)
        return self._protocol.options.with_choice(self._with_tools(body), Choice("none"))

    async def _ask(self, shape: Shape, *, show: bool) -> tuple[Json, bytes]:
        """A round's reply, and its frames if they were not shown."""
        purpose = Purpose.TOOL_ROUND if self._round else Purpose.CHAT
        round_ = self._round = await self._turn.open(self._rounds, purpose, shape)
        self._open_rounds.enter_context(closing(round_))
        self._unrecorded, held = round_ if show else None, []
        if round_.streams:
            self._voice.next_round(round_.headers)
            while frames := await round_.frames():
                await self._voice.relay(frames, show=show)
                held += [] if show else [frames]
            round_.require_success()
        elif self._voice.streams:
            raise ProviderFailed("The provider did not stream a reply that it was asked to.")
        else:
            await round_.read()
        reply = round_.reply()
        self._protocol.reply_parts(reply)  # refuses one of an unexpected shape
        self._shown += [reply] if show else []
        return reply, b"".join(held)

    def _calls(self, reply: Json) -> tuple[list[ToolCall], bool]:
        """The hidden calls, and whether there are any for the client."""
        calls = [part for part in self._protocol.reply_parts(reply) if isinstance(part, ToolCall)]
        hidden = [call for call in calls if call.name in self._toolset.names]
        return hidden, len(calls) > len(hidden)

    def _items(self, reply: Json) -> list[Json]:
        return self._protocol.resendable(self._turn.request.body, reply)

    async def _run(self, reply: Json, items: list[Json], calls: list[ToolCall]) -> list[Result]:
        self._turn.hear(self._protocol.reply_parts(reply))
        results = await asyncio.gather(*map(self._call, calls[:_MOST_CALLS_IN_A_ROUND]))
        results += [failed("Too many calls at once.")] * (len(calls) - len(results))
        answers = [
            ToolResult(c.id, [Text(r.text + self._reminder)], r.is_error) for c, r in zip(calls, results, strict=True)
        ]
        self._turn.add_round([*items, *self._protocol.write(Message("user", list(answers)))], results)
        return results

    async def _call(self, call: ToolCall) -> Result:
        try:
            arguments = msgspec.json.decode(call.arguments or "{}", type=Json)
        except ValueError, RecursionError:
            return failed("The arguments are not a JSON object.")
        return await self._toolset.call(call.name, arguments)

    def _merged(self) -> Json:
        try:
            return self._splicer.merge(self._shown)
        except MISSHAPEN as error:
            raise ProviderFailed("The provider's reply is of an unexpected shape.") from error

    async def _commit(self, reply: Json, *, finished: bool) -> None:
        if self._unrecorded:
            items = self._items(self._unrecorded.reply())
            self._turn.end_rounds(self._protocol.drop_calls(items, lambda call: call.name in self._toolset.names))
        await self._turn.commit(reply, finished=finished)
