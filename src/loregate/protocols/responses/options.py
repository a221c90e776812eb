"""A Responses request's options."""

from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Format, Tool
from loregate.protocols.options import OpenAIOptions


class ResponsesOptions(OpenAIOptions):
    cap_fields = ("max_output_tokens",)

    def tools(self, body: Body) -> list[Tool]:
        """Codex sends its tools as an item of the input."""
        given = body.get("input")
        carriers = [item for item in given if item.get("type") == "additional_tools"] if type(given) is list else []
        carried = [tool for item in carriers for each in item["tools"] for tool in self._read_tool(each)]
        return [*super().tools(body), *carried]

    def _typed(self, kind: str, fields: Json) -> Json:
        return {"type": kind, **fields}

    def _write_tool(self, tool: Tool) -> Json:
        fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return self._typed("function", fields | {"strict": tool.strict})

    def format(self, body: Body) -> Format | None:
        return self._read_format((body.typed("text", dict) or {}).get("format"))

    def with_format(self, body: Body, format_: Format | None) -> Body:
        return body.nested("text", format=format_ and self._write_format(format_))

    def bars_rounds(self, body: Body) -> str | None:
        return next((field for field in ("background", "conversation") if body.get(field)), None)
