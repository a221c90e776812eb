"""Chat's side of a translation."""

import time
from typing import Any, ClassVar

from loregate.protocols.body import Body, Json
from loregate.protocols.chat import items
from loregate.protocols.chat.flow import ChatReader, ChatWriter
from loregate.protocols.dialect import OPENAI_REASONER, Dialect, given, openai_sampling
from loregate.protocols.neutral import Message, Reply, Settings, Stop

_FINISH_REASONS: dict[Stop, str] = {
    "end": "stop",
    "length": "length",
    "tools": "tool_calls",
    "refusal": "content_filter",
}


class ChatDialect(Dialect):
    carried = frozenset(
        """messages tools tool_choice parallel_tool_calls response_format max_tokens max_completion_tokens temperature
        top_p stop reasoning_effort stream_options""".split()
    )
    hints = frozenset(
        """user safety_identifier metadata store seed service_tier prediction verbosity frequency_penalty
        presence_penalty top_k prompt_cache_key prompt_cache_retention prompt_cache_options""".split()
    )
    unset: ClassVar = {"n": 1, "modalities": ["text"]}
    id_prefix = "chatcmpl-"
    takes_file_urls = False
    reader = ChatReader
    writer = ChatWriter

    def settings(self, body: Body) -> Settings:
        stop = body.get("stop") or []
        stops = [stop] if isinstance(stop, str) else list(stop)
        return Settings(body.get("temperature"), body.get("top_p"), stops, body.typed("reasoning_effort", str))

    def request(self, system: str, history: list[Json], /) -> Body:
        return Body({"messages": [{"role": "system", "content": system}, *history] if system else history})

    def finished(self, body: Body, settings: Settings, model: str, default_cap: int) -> Body:
        # OpenAI's reasoning models refuse `max_tokens`, and several compatible servers know nothing else.
        if "max_completion_tokens" in body and not OPENAI_REASONER.match(model):
            body = body.replace(max_tokens=body.get("max_completion_tokens")).without("max_completion_tokens")
        effort = "xhigh" if settings.effort == "max" else settings.effort
        return body.replace(**openai_sampling(settings, model), **given(stop=settings.stop, reasoning_effort=effort))

    def carrier(self, thought: str, seal: str) -> Json:
        return given(
            reasoning_content=thought or None, reasoning_details=[{"type": "reasoning.encrypted", "data": seal}]
        )

    def thought(self, native: Json) -> str:
        return items.thought(native)

    def proofs(self, native: Json) -> list[Any]:
        details = native.get("reasoning_details")
        return [each.get("data") for each in details if isinstance(each, dict)] if isinstance(details, list) else []

    def stop(self, reply: Json) -> Stop:
        reason = reply["choices"][0].get("finish_reason")
        return "length" if reason == "length" else "refusal" if reason == "content_filter" else "end"

    def reply(self, reply: Reply) -> Json:
        (message,), usage = items.write(Message("assistant", reply.parts)), reply.usage
        if details := message.get("reasoning_details"):
            message["reasoning_details"] = [detail | {"index": index} for index, detail in enumerate(details)]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _FINISH_REASONS[reply.stop]}
        return {
            "id": reply.id,
            "object": "chat.completion",
            "created": int(time.time()),
            "model": reply.model,
            "choices": [choice],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }
