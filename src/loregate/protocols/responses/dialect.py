"""Responses' side of a translation."""

from typing import Any

from loregate.errors import BadRequest
from loregate.protocols.body import Body, Json
from loregate.protocols.dialect import OPENAI_REASONER, Dialect, given, openai_sampling
from loregate.protocols.neutral import Part, Reply, Settings, Stop, Text
from loregate.protocols.responses import items
from loregate.protocols.responses.flow import ResponsesReader, ResponsesWriter, output_item, response, thought

_LEAST_CAP = 16


class ResponsesDialect(Dialect):
    carried = frozenset(
        """input instructions tools tool_choice parallel_tool_calls text max_output_tokens temperature top_p
        reasoning""".split()
    )
    hints = frozenset(
        """user safety_identifier metadata client_metadata store include service_tier truncation stream_options
        max_tool_calls context_management prompt_cache_key prompt_cache_retention prompt_cache_options""".split()
    )
    id_prefix = "resp_"
    takes_later_system = True
    reader = ResponsesReader
    writer = ResponsesWriter

    def system(self, body: Body) -> list[Part]:
        return [Text(text)] if (text := body.typed("instructions", str)) else []

    def unasked_tools(self, body: Body) -> set[str]:
        """Codex adds a web search for any model that it does not know, and always says how far that may reach."""
        tools = body.typed("tools", list) or ()
        return {"web_search" for tool in tools if tool.get("type") == "web_search" and "external_web_access" in tool}

    def settings(self, body: Body) -> Settings:
        effort = (body.typed("reasoning", dict) or {}).get("effort")
        return Settings(body.get("temperature"), body.get("top_p"), [], effort)

    def request(self, system: str, history: list[Json], /) -> Body:
        # The client resends its history, so the provider need keep nothing.
        kept = items.drop_reasoning(history, items.needs_storage)
        # Reasoning that has an id must be followed by an item that has its own, which no other protocol keeps.
        kept = [items.without_id(item) if item.get("encrypted_content") else item for item in kept]
        return Body(given(instructions=system or None) | {"input": kept, "store": False})

    def finished(self, body: Body, settings: Settings, model: str, default_cap: int) -> Body:
        if settings.stop:
            raise BadRequest(
                "stop, stop_sequences: this model's provider speaks Responses, which has none.",
                code="untranslatable",
                param="stop",
            )
        body = body.nested("reasoning", effort="xhigh" if settings.effort == "max" else settings.effort)
        if OPENAI_REASONER.match(model):  # a model that does not reason refuses this
            body = body.replace(include=["reasoning.encrypted_content"])
        if 0 < (body.get("max_output_tokens") or 0) < _LEAST_CAP:
            body = body.replace(max_output_tokens=_LEAST_CAP)
        return body.replace(**openai_sampling(settings, model))

    def carrier(self, thought: str, seal: str) -> Json:
        summary = [{"type": "summary_text", "text": thought}] if thought else []
        return {"type": "reasoning", "summary": summary, "encrypted_content": seal}

    def thought(self, native: Json) -> str:
        return thought(native)

    def proofs(self, native: Json) -> list[Any]:
        return [native.get("encrypted_content")]

    def stop(self, reply: Json) -> Stop:
        if reply.get("status") != "incomplete":
            return "end"
        return "refusal" if (reply.get("incomplete_details") or {}).get("reason") == "content_filter" else "length"

    def reply(self, reply: Reply) -> Json:
        usage, reason = reply.usage, {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop)
        return response(reply) | {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": [output_item(reply.id, index, part) for index, part in enumerate(reply.parts)],
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }
