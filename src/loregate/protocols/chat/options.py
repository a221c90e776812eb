"""A Chat request's options."""

from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Format, Tool
from loregate.protocols.options import OpenAIOptions


class ChatOptions(OpenAIOptions):
    cap_fields = ("max_completion_tokens", "max_tokens")

    def _typed(self, kind: str, fields: Json) -> Json:
        return {"type": kind, kind: fields}

    def _write_tool(self, tool: Tool) -> Json:
        fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return self._typed("function", fields | ({"strict": True} if tool.strict else {}))

    def format(self, body: Body) -> Format | None:
        return self._read_format(body.typed("response_format", dict))

    def with_format(self, body: Body, format_: Format | None) -> Body:
        return body.replace(response_format=self._write_format(format_)) if format_ else body.without("response_format")

    def bars_rounds(self, body: Body) -> str | None:
        if (body.typed("n", int) or 1) > 1:
            return "n"
        return next((field for field in ("functions", "audio") if body.get(field)), None)
