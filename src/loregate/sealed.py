"""Encryption for what must come back to the byte, secrets and all. The key is never stored."""

import os

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


def seal(value: object, key: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, msgspec.json.encode(value), None)


def unseal[T](sealed: bytes, key: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None), type=kind)
