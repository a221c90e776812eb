"""Turns text into vectors, off the event loop. Without a model it gives none, and search goes by keywords."""

import asyncio
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from loregate.errors import LoregateError
from loregate.logs import log
from loregate.memory import terms
from loregate.memory.models import Model, load_model

# About 256 tokens, beyond which small models gain nothing. Keywords cover the whole text.
MOST_CHARACTERS = 1200


class Backend(ABC):
    model: Model | None = None  # where one runs in this process, and has loaded

    @abstractmethod
    async def load(self) -> None: ...

    @abstractmethod
    async def embed(self, texts: Sequence[str], *, urgent: bool) -> NDArray[np.float32]:
        """Someone is waiting for an `urgent` text; others must not hold it up."""


class LocalBackend(Backend):
    _SLICE = 8

    def __init__(self, name: str) -> None:
        self._name = name
        self._model: Future[Model] = Future()
        cores = min(os.process_cpu_count() or 1, 8)
        self._urgent = ThreadPoolExecutor(cores, "embed")
        self._bulk = ThreadPoolExecutor(cores, "embed-bulk", initializer=_yield_to_other_threads)

    async def load(self) -> None:
        self._model.set_running_or_notify_cancel()
        threading.Thread(target=self._load, daemon=True).start()  # a download must not hold up shutdown
        self.model = await asyncio.wrap_future(self._model)

    def _load(self) -> None:
        try:
            self._model.set_result(load_model(self._name))
        except Exception as error:
            self._model.set_exception(error)

    async def embed(self, texts: Sequence[str], *, urgent: bool) -> NDArray[np.float32]:
        run, model = asyncio.get_running_loop().run_in_executor, self._model.result()
        if urgent:
            return await run(self._urgent, model, texts)
        slices = (texts[start : start + self._SLICE] for start in range(0, len(texts), self._SLICE))
        return np.concatenate(await asyncio.gather(*(run(self._bulk, model, part) for part in slices)))


def _yield_to_other_threads() -> None:
    if hasattr(os, "SCHED_BATCH"):  # Linux, where a priority belongs to one thread
        os.nice(10)


class Embedder:
    """A vector is stored and compared as int8, followed by the float32 that scales it to length one."""

    def __init__(self, name: str, backend: Backend) -> None:
        self.name = name
        self.stamp = f"{name}#{terms.VERSION}"
        self.state: Literal["loading", "ready", "absent"] = "loading"
        self._backend = backend
        self._settled = asyncio.Event()
        self._recent: LRUCache[str, bytes] = LRUCache(256)
        self._lock = threading.Lock()

    async def load(self) -> None:
        try:
            await self._backend.load()
        except Exception as error:
            self.state = "absent"
            log.warning(
                f"the embedding model {self.name} cannot be loaded: recall is by keyword only", cause=str(error)
            )
        else:
            self.state = "ready"
            log.info(f"the embedding model {self.name} is ready")
        self._settled.set()

    async def settled(self, timeout_s: float) -> None:
        """Wait, for a while, until the model has loaded or has failed to."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), timeout_s)

    @property
    def is_local(self) -> bool:
        return self._backend.model is not None

    def recent(self, text: str) -> bytes | None:
        with self._lock:
            return self._recent.get(text[:MOST_CHARACTERS])

    async def one(self, text: str, timeout_s: float) -> bytes | None:
        return self.recent(text) or self._note(text, (await self._embed([text[:MOST_CHARACTERS]], timeout_s, True))[0])

    def one_here(self, text: str) -> bytes | None:
        """With a local model, in the caller's own thread."""
        model = self._backend.model
        return self.recent(text) or self._note(text, _pack(model([text[:MOST_CHARACTERS]])[0]) if model else None)

    def _note(self, text: str, vector: bytes | None) -> bytes | None:
        if vector:
            with self._lock:
                self._recent[text[:MOST_CHARACTERS]] = vector
        return vector

    async def many(self, texts: Sequence[str], timeout_s: float) -> Sequence[bytes | None]:
        return await self._embed([text[:MOST_CHARACTERS] for text in texts], timeout_s, False)

    async def _embed(self, texts: Sequence[str], timeout_s: float, urgent: bool) -> Sequence[bytes | None]:
        if self.state == "ready" and texts:
            try:
                async with asyncio.timeout(timeout_s):
                    return [_pack(vector) for vector in await self._backend.embed(texts, urgent=urgent)]
            except (TimeoutError, LoregateError) as error:
                log.warning("the embedder gave no vector", cause=str(error) or "it timed out")
        return [None] * len(texts)


def _pack(vector: NDArray[np.float32]) -> bytes:
    whole = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-9)))
    return bytes(whole.astype(np.int8)) + np.float32(1 / max(float(np.linalg.norm(whole)), 1)).tobytes()


def unpack(vectors: Sequence[bytes]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The vectors as rows, and their scales."""
    packed = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
    return packed[:, :-4], packed[:, -4:].copy().view(np.float32)[:, 0]
