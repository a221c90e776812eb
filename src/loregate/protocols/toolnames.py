"""A client's tools as plain functions, which every protocol has, and their calls both ways."""

import hashlib
from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import structs

from loregate.protocols.body import encode
from loregate.protocols.neutral import Tool, ToolCall

_MOST_NAME_CHARACTERS = 64
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _FreeText(msgspec.Struct):
    input: str


class PlainTools:
    """A tool keeps its name unless another namespace has it too: the client's prompt speaks of it by that name."""

    def __init__(self, tools: list[Tool]) -> None:
        distinct = {(tool.namespace, tool.name): tool for tool in tools}
        uses = Counter(name for _, name in distinct)
        self._names = {key: key[1] if uses[key[1]] == 1 else _qualified(*key) for key in distinct}
        self._tools = {self._names[key]: tool for key, tool in distinct.items()}
        self.tools = [
            Tool(name, tool.description, tool.parameters or _FREE_TEXT, tool.strict)
            for name, tool in self._tools.items()
        ]

    def plain(self, call: ToolCall) -> ToolCall:
        arguments = encode({"input": call.arguments}).decode() if call.custom else call.arguments
        return ToolCall(call.id, self._names.get((call.namespace, call.name), call.name), arguments or "{}")

    def original(self, call: ToolCall) -> ToolCall:
        tool, arguments = self._tools.get(call.name) or Tool(call.name, parameters={}), call.arguments
        if custom := tool.parameters is None:
            with suppress(ValueError, RecursionError):  # a model may write the text as it is
                arguments = msgspec.json.decode(arguments, type=_FreeText).input
        arguments = arguments or ("" if custom else "{}")
        return structs.replace(call, name=tool.name, namespace=tool.namespace, arguments=arguments, custom=custom)


def _qualified(namespace: str | None, name: str) -> str:
    joined = f"{namespace}__{name}".replace(".", "_") if namespace else name
    if len(joined) <= _MOST_NAME_CHARACTERS:
        return joined
    return f"{hashlib.sha256(joined.encode()).hexdigest()[:8]}_{joined[9 - _MOST_NAME_CHARACTERS :]}"
