"""A turn's hidden rounds, as the ledger keeps them.

They hold whatever the model and the tools wrote, and must come back to the byte, so secrets cannot be taken out.
They are encrypted instead, under a key that only the conversation's own history gives.
"""

import os

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from loregate.protocols.body import Json

_NONCE_BYTES = 12


class Hidden(Struct, frozen=True):
    protocol: str
    items: list[Json]  # all of the turn as the provider saw it; it takes the place of the reply that the client saw

    def seal(self, key: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + AESGCM(key).encrypt(nonce, msgspec.json.encode(self), None)

    @classmethod
    def unseal(cls, sealed: bytes, key: bytes) -> "Hidden":
        return msgspec.json.decode(AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None), type=cls)
