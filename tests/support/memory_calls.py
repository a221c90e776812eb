"""Calls of the memory tools for the scripted model to make, and the request fields that bear on the tool loop."""

from typing import Any

from tests.support.caller import Caller, ok
from tests.support.provider import Provider
from tests.support.replies import Reply, ToolCall
from tests.support.wire.base import Json

MEMORY = {"type": "loregate_memory"}
READING = {"memory_search", "memory_read"}
ALL_TOOLS = READING | {"memory_store", "memory_forget"}

STORED = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"
SAID = "My cat is called Miso"
FACT = "The user's cat is called Miso"

_SCHEMA = {"type": "object", "properties": {"port": {"type": "integer"}}}
FORMATS = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "port", "schema": _SCHEMA}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "port", "schema": _SCHEMA}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": _SCHEMA}}},
}


def search(query: str = "Lark staging port", **arguments: Any) -> ToolCall:
    return ToolCall("memory_search", {"query": query, **arguments})


def read(memory_id: str) -> ToolCall:
    return ToolCall("memory_read", {"id": memory_id})


def forget(memory_id: str) -> ToolCall:
    return ToolCall("memory_forget", {"id": memory_id})


def item(content: str = FACT, evidence: str = SAID, **fields: Any) -> Json:
    return {"title": "A note", "content": content, "evidence": evidence, **fields}


def store(*items: Json) -> ToolCall:
    return ToolCall("memory_store", {"memories": list(items)})


def calling(*calls: ToolCall, **fields: Any) -> Reply:
    return Reply(tool_calls=list(calls), **fields)


def use_tools(caller: Caller, provider: Provider, words: str, *calls: ToolCall, **options: Any) -> list[str]:
    """Say something to a model that makes these calls and then answers. Gives the result of each."""
    provider.chat.queue(calling(*calls), "Done.")
    ok(caller.post(words, **{"tools": [MEMORY], **options}))
    return [provider.chat.last.tool_results[call.id] for call in calls]


def capped(protocol: str, tokens: int) -> Json:
    return {"max_output_tokens" if protocol == "responses" else "max_tokens": tokens}


def choosing(protocol: str, choice: str) -> Json:
    """`choice` is "auto", "none", "required" or a tool's name."""
    if choice in ("auto", "none", "required"):
        return {"tool_choice": {"type": choice.replace("required", "any")} if protocol == "messages" else choice}
    named = {
        "chat": {"type": "function", "function": {"name": choice}},
        "responses": {"type": "function", "name": choice},
        "messages": {"type": "tool", "name": choice},
    }
    return {"tool_choice": named[protocol]}
