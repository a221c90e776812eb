"""A Messages request's options."""

from loregate.protocols.body import Body, Json
from loregate.protocols.messages.schema import narrowed
from loregate.protocols.neutral import Choice, Format, Tool
from loregate.protocols.options import Options


class MessagesOptions(Options):
    cap_fields = ("max_tokens",)

    def _read_tool(self, given: Json) -> list[Tool]:
        if given.get("type") not in (None, "custom"):
            return [Tool(given.get("name") or given["type"], hosted=True)]
        parameters = given.get("input_schema") or {"type": "object"}
        return [Tool(given["name"], given.get("description") or "", parameters, bool(given.get("strict")))]

    def _write_tool(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def choice(self, body: Body) -> Choice:
        given = body.typed("tool_choice", dict) or {"type": "auto"}
        kind, parallel = given["type"], not given.get("disable_parallel_tool_use")
        if kind in ("any", "tool"):
            return Choice("required", [given["name"]] if kind == "tool" else None, parallel)
        return Choice("none" if kind == "none" else "auto", None, parallel)

    def with_choice(self, body: Body, choice: Choice) -> Body:
        given: Json = {"type": "any" if choice.mode == "required" else choice.mode}
        if choice.among:
            given = {"type": "tool", "name": choice.among[0]}
        if not choice.parallel and choice.mode != "none":
            given["disable_parallel_tool_use"] = True
        return body.replace(tool_choice=given)

    def format(self, body: Body) -> Format | None:
        given = (body.typed("output_config", dict) or {}).get("format") or body.typed("output_format", dict)
        return Format(given["schema"], strict=False) if given else None

    def with_format(self, body: Body, format_: Format | None) -> Body:
        schema = format_ and narrowed(format_.schema or {"type": "object"})
        given = schema and {"type": "json_schema", "schema": schema}
        return body.without("output_format").nested("output_config", format=given)
