"""A request's JSON body, decoded no deeper than its top level until something asks for a field."""

import gc
import re
from typing import Any, Self

import msgspec
from stringzilla import contains

from loregate.errors import BadRequest

Json = dict[str, Any]

# What reading JSON of the wrong shape raises.
MISSHAPEN = (AttributeError, IndexError, KeyError, TypeError, ValueError, RecursionError)

MOST_LEVELS = 200
_TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep."

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

# JavaScript clients that cut a string inside an emoji send half of a surrogate pair; the group matches such a half.
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")


def shallow[T](value: T) -> T:
    """Raises RecursionError past `MOST_LEVELS`. The decoder's only limit is the stack, which is tens of thousands."""
    level: list[Any] = [value]
    for _ in range(MOST_LEVELS + 1):
        if not (level := gc.get_referents(*level)):  # what these arrays and objects hold, without a loop in Python
            return value
    raise RecursionError


class Body:
    """Immutable. Fields that nothing replaces are sent on as the very bytes that came in."""

    __slots__ = ("_decoded", "fields")

    def __init__(self, fields: Json) -> None:
        self.fields = fields
        self._decoded: Json = {}

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            return cls(_decode_fields(data))
        except msgspec.ValidationError:
            raise BadRequest("The request body must be a JSON object.", code="invalid_json") from None
        except RecursionError:
            raise BadRequest(f"The request body's JSON {_TOO_DEEP}", code="invalid_json") from None
        except ValueError as error:
            if any(escape[1] for escape in _ESCAPE.finditer(data)):
                raise BadRequest(
                    "The request body is not valid JSON: a string holds half of a UTF-16 surrogate pair.",
                    code="invalid_json",
                ) from None
            raise BadRequest(f"The request body is not valid JSON: {error}", code="invalid_json") from None

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def get(self, name: str) -> Any:
        value = self.fields.get(name)
        if type(value) is not msgspec.Raw:
            return value
        if name not in self._decoded:
            try:
                self._decoded[name] = shallow(_decode(value))
            except RecursionError:
                raise BadRequest(f"{name}: the JSON {_TOO_DEEP}", code="invalid_json", param=name) from None
            except ValueError as error:
                raise BadRequest(f"{name}: not valid JSON: {error}", code="invalid_json", param=name) from None
        return self._decoded[name]

    def typed[T](self, name: str, kind: type[T]) -> T | None:
        """The field, or None where it is absent or null."""
        value = self.get(name)
        if value is None or type(value) is kind:
            return value
        expected = {str: "a string", bool: "true or false", int: "a whole number", list: "an array", dict: "an object"}
        raise BadRequest(f"{name}: expected {expected[kind]}.", param=name)

    def has_items(self, name: str) -> bool:
        """Whether the field is an array with something in it, without decoding a long one."""
        value = self.fields.get(name)
        return bool(value) and (len(self.fields[name]) > 64 or bool(self.get(name)))

    def replace(self, **fields: Any) -> Body:
        return Body(self.fields | fields)

    def nested(self, name: str, **fields: Any) -> Body:
        """With these set within the object `name`. None removes one, and an object that is left empty goes too."""
        inner = {k: v for k, v in ((self.typed(name, dict) or {}) | fields).items() if v is not None}
        return self.replace(**{name: inner}) if inner else self.without(name)

    def mentions(self, name: str, *texts: bytes) -> bool:
        """A look at a field's JSON that costs far less than decoding it."""
        if (value := self.fields.get(name)) is None:
            return False
        data = memoryview(value if type(value) is msgspec.Raw else encode(value))
        return any(contains(data, text) for text in texts)

    def without(self, *names: str) -> Body:
        return Body({name: value for name, value in self.fields.items() if name not in names})

    def encode(self) -> bytes:
        return encode(self.fields)
