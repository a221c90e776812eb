"""Reasoning on its way through a client of another protocol. It goes back only to the target that made it."""

import base64
from contextlib import suppress

import msgspec

from loregate.protocols.body import Json, encode

# Valid base64 itself, and what a request is searched for.
MARK = "loregateSeal"


class _Sealed(msgspec.Struct, array_like=True):
    origin: str
    native: Json


def seal(origin: str, native: Json) -> str:
    return MARK + base64.b64encode(encode(_Sealed(origin, native))).decode()


def is_seal(value: object) -> bool:
    return isinstance(value, str) and value.startswith(MARK)


def unseal(value: object, origin: str) -> Json | None:
    if is_seal(value):
        with suppress(ValueError, RecursionError):
            sealed = msgspec.json.decode(base64.b64decode(str(value)[len(MARK) :]), type=_Sealed)
            return sealed.native if sealed.origin == origin else None
    return None
