"""What a request asks for beside its history: tools, a choice among them, a cap and a format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Choice, Format, Tool


class Options(ABC):
    """The readers raise one of `MISSHAPEN` for JSON of the wrong shape."""

    cap_fields: ClassVar[tuple[str, ...]]  # the usual one first

    def tools(self, body: Body) -> list[Tool]:
        return [tool for given in body.typed("tools", list) or () for tool in self._read_tool(given)]

    def with_tools(self, body: Body, more: Sequence[Tool]) -> Body:
        return body.replace(tools=[*(body.get("tools") or ()), *map(self._write_tool, more)]) if more else body

    def cap(self, body: Body) -> int | None:
        return next((cap for field in self.cap_fields if (cap := body.typed(field, int)) is not None), None)

    def with_cap(self, body: Body, cap: int) -> Body:
        given = [field for field in self.cap_fields if body.get(field) is not None]
        return body.replace(**dict.fromkeys(given or self.cap_fields[:1], cap))

    @abstractmethod
    def _read_tool(self, given: Json) -> list[Tool]: ...

    @abstractmethod
    def _write_tool(self, tool: Tool) -> Json: ...

    @abstractmethod
    def choice(self, body: Body) -> Choice: ...

    @abstractmethod
    def with_choice(self, body: Body, choice: Choice) -> Body: ...

    @abstractmethod
    def format(self, body: Body) -> Format | None: ...

    @abstractmethod
    def with_format(self, body: Body, format_: Format | None) -> Body: ...

    def bars_rounds(self, body: Body) -> str | None:
        """The field, if any, that keeps the reply from being made in several rounds."""
        return None


class OpenAIOptions(Options):
    """Chat nests a thing's fields under the name of its type, and Responses does not. Otherwise they are alike."""

    @abstractmethod
    def _typed(self, kind: str, fields: Json) -> Json: ...

    def _read_tool(self, given: Json) -> list[Tool]:
        kind, fields = given.get("type") or "function", _fields(given)
        if kind == "namespace":
            inner = (tool for each in fields["tools"] for tool in self._read_tool(each))
            return [Tool(tool.name, tool.description, tool.parameters, tool.strict, fields["name"]) for tool in inner]
        if kind not in ("function", "custom"):
            return [Tool(kind, hosted=True)]
        description = fields.get("description") or ""
        if kind == "custom":
            grammar = _fields(fields.get("format") or {}).get("definition")
            return [
                Tool(fields["name"], f"{description}\n\nThe input's grammar:\n{grammar}" if grammar else description)
            ]
        parameters = fields.get("parameters") or {"type": "object", "properties": {}}
        return [Tool(fields["name"], description, parameters, bool(fields.get("strict")))]

    def choice(self, body: Body) -> Choice:
        given, parallel = body.get("tool_choice") or "auto", body.get("parallel_tool_calls") is not False
        if isinstance(given, str):
            return Choice("none" if given == "none" else "required" if given == "required" else "auto", None, parallel)
        fields = _fields(given)
        named = fields["tools"] if given["type"] == "allowed_tools" else [given]
        names = [_fields(each).get("name") or each["type"] for each in named]
        return Choice("auto" if fields.get("mode") == "auto" else "required", names, parallel)

    def with_choice(self, body: Body, choice: Choice) -> Body:
        given = self._typed("function", {"name": choice.among[0]}) if choice.among else choice.mode
        return body.replace(tool_choice=given, **({} if choice.parallel else {"parallel_tool_calls": False}))

    def _read_format(self, given: Json | None) -> Format | None:
        if not given or given["type"] == "text":
            return None
        fields = _fields(given)
        return Format(fields.get("schema"), fields.get("name") or "answer", bool(fields.get("strict")))

    def _write_format(self, format_: Format) -> Json:
        if format_.schema is None:
            return {"type": "json_object"}
        return self._typed("json_schema", {"name": format_.name, "strict": format_.strict, "schema": format_.schema})


def _fields(given: Json) -> Json:
    nested = given.get(given.get("type") or "function")
    return nested if isinstance(nested, dict) else given
