"""The gateway's tools that a request asks for, and what its own options leave possible."""

import re

from msgspec import Struct, structs

from loregate.errors import BadRequest
from loregate.gateway.exchange import Request
from loregate.protocols.body import MISSHAPEN, Body, Json
from loregate.protocols.neutral import Choice

_KINDS = ("memory", "web_search", "code_execution")
_ENTRY = re.compile(r"(?:loregate|otari)_(.*)")
_ENTRY_OPENINGS = (b'"loregate_', b'"otari_')
_USUAL_ROUNDS, _MOST_ROUNDS = 8, 25


class Asked(Struct, frozen=True):
    entries: dict[str, Json] = {}  # by kind, but for memory's
    memory: Json | None = None
    mcp_servers: list[object] = []
    rounds: int = _USUAL_ROUNDS

    @property
    def external(self) -> bool:
        return bool(self.entries or self.mcp_servers)


_NOTHING = Asked()


def take(request: Request) -> tuple[Request, Asked]:
    """The request without what is meant for the gateway, and that."""
    body = request.body
    # Under this beta, the field is Anthropic's own.
    own_servers = "mcp_servers" in body and "mcp-client" not in request.headers.get("anthropic-beta", "")
    if not (own_servers or "max_tool_iterations" in body or body.mentions("tools", *_ENTRY_OPENINGS)):
        return request, _NOTHING
    rounds = body.typed("max_tool_iterations", int)
    if rounds is not None and not 1 <= rounds <= _MOST_ROUNDS:
        raise BadRequest(f"max_tool_iterations: expected 1 to {_MOST_ROUNDS}.", param="max_tool_iterations")
    servers = body.typed("mcp_servers", list) if own_servers else None
    body, entries = _without_entries(body.without("max_tool_iterations", *["mcp_servers"] * own_servers))
    memory = entries.pop("memory", None)
    return structs.replace(request, body=body), Asked(entries, memory, servers or [], rounds or _USUAL_ROUNDS)


def _without_entries(body: Body) -> tuple[Body, dict[str, Json]]:
    entries, own = {}, []
    for tool in body.typed("tools", list) or ():
        if not (isinstance(tool, dict) and (entry := _ENTRY.fullmatch(str(tool.get("type"))))):
            own.append(tool)
        elif entry[1] not in _KINDS or entry[1] in entries:
            known = ", ".join(f"loregate_{kind}" for kind in _KINDS)
            raise BadRequest(f'tools: "{entry[0][:80]}" is unknown or stands twice. There are: {known}.', param="tools")
        elif not isinstance(tool.get("purpose_hint") or "", str):
            raise BadRequest("tools: purpose_hint must be a string.", param="tools")
        else:
            entries[entry[1]] = tool
    if entries:
        body = body.replace(tools=own) if own else body.without("tools")
    return body, entries


def without_choice(body: Body) -> Body:
    """Providers refuse these in a request that has no tools."""
    return body if body.has_items("tools") else body.without("tool_choice", "parallel_tool_calls")


class Terms(Struct, frozen=True):
    """What the client asks of the answer."""

    tools: frozenset[str]
    choice: Choice
    cap: int | None
    formatted: bool
    barred_by: str | None  # what keeps the answer from being made in several rounds

    @classmethod
    def of(cls, request: Request) -> Terms:
        options, body = request.protocol.options, request.body
        try:
            tools = frozenset(tool.name for tool in options.tools(body))
            return cls(
                tools, options.choice(body), options.cap(body), bool(options.format(body)), options.bars_rounds(body)
            )
        except MISSHAPEN as error:
            cause = f"one has no {error}" if isinstance(error, KeyError) else "a value has the wrong type"
            raise BadRequest(f"The request's tools, tool_choice or output format are not valid: {cause}.") from None

    @property
    def lets_call(self) -> bool:
        return not self.barred_by and self.choice.mode != "none" and self.choice.among is None
