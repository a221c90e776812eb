"""Memory's vectors from a provider's `/v1/embeddings`."""

from collections.abc import Sequence
from contextlib import closing

import msgspec
import numpy as np
from numpy.typing import NDArray

from loregate.errors import ProviderFailed
from loregate.gateway.call import Call, Purpose
from loregate.gateway.rounds import Rounds
from loregate.memory.embedder import Backend
from loregate.protocols import PROTOCOLS
from loregate.protocols.body import Body
from loregate.stamps import new_id

_TEXTS_IN_A_CALL = 64


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class ProviderBackend(Backend):
    def __init__(self, rounds: Rounds, model: str) -> None:
        self._rounds = rounds
        self._model = model

    async def load(self) -> None:
        """There is nothing to load, and a provider that is down now may be up for the first search."""

    async def embed(self, texts: Sequence[str], *, urgent: bool) -> NDArray[np.float32]:
        starts = range(0, len(texts), _TEXTS_IN_A_CALL)
        return np.concatenate([await self._call(texts[start : start + _TEXTS_IN_A_CALL]) for start in starts])

    async def _call(self, texts: Sequence[str]) -> NDArray[np.float32]:
        body = Body({"input": list(texts)})
        call = Call(new_id("req"), None, Purpose.MEMORY_EMBEDDING, PROTOCOLS["chat"], self._model, body, "/embeddings")
        with closing(await self._rounds.open(call)) as round_:
            data = await round_.read()
        try:
            found = sorted(msgspec.json.decode(data, type=_Embeddings).data, key=lambda each: each.index)
            vectors = np.array([each.embedding for each in found], np.float32)
        except ValueError as error:
            raise ProviderFailed(f"The provider's embeddings cannot be read: {error}") from None
        if len(vectors) != len(texts) or not vectors.size:
            raise ProviderFailed("The provider did not give one embedding for each text.")
        return vectors
