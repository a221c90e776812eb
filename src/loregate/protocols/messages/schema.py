"""An output schema in the part of JSON Schema that Anthropic takes."""

from typing import Any

from loregate.protocols.body import Json, encode

_KEPT = frozenset("type description title required enum const $ref".split())
_FORMATS = frozenset("date-time time date duration email hostname uri ipv4 ipv6 uuid".split())


def narrowed(schema: Json) -> Json:
    """Every object is closed, and a constraint that would be refused is told to the model in a description."""
    kept: Json = {}
    told: Json = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            kept[keyword] = {name: narrowed(each) for name, each in value.items()}
        elif keyword in ("anyOf", "oneOf", "allOf"):
            kept[keyword.replace("oneOf", "anyOf")] = list(map(narrowed, value))
        elif keyword == "items":
            kept[keyword] = narrowed(value)
        elif _is_taken(keyword, value):
            kept[keyword] = value
        elif keyword not in ("additionalProperties", "$schema"):
            told[keyword] = value
    kinds = kept.get("type")
    if "object" in (kinds if isinstance(kinds, list) else [kinds]):
        kept["additionalProperties"] = False
    if told and "$ref" not in kept:
        kept["description"] = f"{kept.get('description', '')} {encode(told).decode()}".strip()
    return kept


def _is_taken(keyword: str, value: Any) -> bool:
    return keyword in _KEPT or (keyword == "format" and value in _FORMATS) or (keyword == "minItems" and value <= 1)
