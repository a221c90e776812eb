"""Messages' side of a translation."""

import re
from typing import Any

from loregate.protocols.base import read_content
from loregate.protocols.body import Body, Json
from loregate.protocols.dialect import Dialect, given
from loregate.protocols.messages import items
from loregate.protocols.messages.flow import MessagesReader, MessagesWriter, write_usage
from loregate.protocols.neutral import Part, Reply, Settings, Stop, Text

_STOP_REASONS: dict[Stop, str] = {"end": "end_turn", "length": "max_tokens", "tools": "tool_use", "refusal": "refusal"}
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}
# These think within a budget of tokens, and later ones by an effort.
_BUDGETED_MODEL = re.compile(r"claude-3|claude-[a-z]+-4(?:[-.][015])?(?:$|-20|-latest|@|-v)")
_CLAUDE_4_6 = re.compile(r"claude-[a-z]+-4[-.]6")  # has no "xhigh", and is the last to take a temperature
_CLIENT_STAMP = "x-anthropic-billing-header:"  # Claude Code's differs in each request, and would spoil any cache


class MessagesDialect(Dialect):
    carried = frozenset(
        """messages system tools tool_choice output_config output_format max_tokens temperature top_p stop_sequences
        thinking""".split()
    )
    hints = frozenset(
        """metadata top_k service_tier speed context_management cache_control diagnostics fallbacks
        fallback_credit_token server_timeout_minutes""".split()
    )
    id_prefix = "msg_"
    takes_any_json = False
    reader = MessagesReader
    writer = MessagesWriter

    def system(self, body: Body) -> list[Part]:
        parts = read_content(body.get("system"), items.read_block)
        return [part for part in parts if not (isinstance(part, Text) and part.text.startswith(_CLIENT_STAMP))]

    def settings(self, body: Body) -> Settings:
        effort = (body.typed("output_config", dict) or {}).get("effort")
        thinking = body.typed("thinking", dict) or {}
        if thinking.get("type") == "disabled":  # the others' effort would turn it on
            effort = None
        elif not effort and (budget := thinking.get("budget_tokens")):
            effort = "low" if budget < 4096 else "medium" if budget < 16384 else "high"
        return Settings(body.get("temperature"), body.get("top_p"), body.typed("stop_sequences", list) or [], effort)

    def request(self, system: str, history: list[Json], /) -> Body:
        return Body(given(system=system or None) | {"messages": history})

    def finished(self, body: Body, settings: Settings, model: str, default_cap: int) -> Body:
        cap = body.get("max_tokens") or default_cap
        body = _cached(body.replace(max_tokens=cap, **given(stop_sequences=settings.stop)))
        forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")  # which rules thinking out
        budgeted, is_4_6 = _BUDGETED_MODEL.search(model), _CLAUDE_4_6.search(model)
        if settings.effort in _BUDGETS and not forced:
            if not budgeted:
                effort = {"minimal": "low", "xhigh": "high" if is_4_6 else "xhigh"}.get(settings.effort)
                body = body.replace(thinking={"type": "adaptive", "display": "summarized"})
                return body.nested("output_config", effort=effort or settings.effort)
            if (budget := min(_BUDGETS[settings.effort], cap * 3 // 4)) >= _BUDGETS["minimal"]:
                return body.replace(thinking={"type": "enabled", "budget_tokens": budget})
        if "claude-" in model and not (budgeted or is_4_6):
            return body
        # Sampling cannot be set beside thinking, nor in both ways at once.
        if settings.temperature is None:
            return body.replace(**given(top_p=settings.top_p))
        return body.replace(temperature=min(settings.temperature, 1))

    def carrier(self, thought: str, seal: str) -> Json:
        return {"type": "thinking", "thinking": thought, "signature": seal}

    def thought(self, native: Json) -> str:
        return native.get("thinking") or ""

    def proofs(self, native: Json) -> list[Any]:
        return [native.get("signature")]

    def stop(self, reply: Json) -> Stop:
        reason = reply.get("stop_reason")
        if reason in ("max_tokens", "model_context_window_exceeded"):
            return "length"
        return "refusal" if reason == "refusal" else "end"

    def reply(self, reply: Reply) -> Json:
        return {
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": list(map(items.write_block, reply.parts)),
            "stop_reason": _STOP_REASONS[reply.stop],
            "stop_sequence": None,
            "usage": write_usage(reply.usage),
        }


def _cached(body: Body) -> Body:
    """The other protocols' providers cache by themselves. A lone question is not worth the price of writing."""
    history = body.get("messages")
    if not history or history[-1]["role"] != "user" or (len(history) == 1 and "tools" not in body):
        return body
    *blocks, last = history[-1]["content"]
    marked = history[-1] | {"content": [*blocks, last | {"cache_control": {"type": "ephemeral"}}]}
    return body.replace(messages=[*history[:-1], marked])
