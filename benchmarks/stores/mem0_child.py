"""Runs in mem0's environment, and answers `POST /add`, `/fill` and `/search` with the result and the time taken.

Arguments: a port, the file of loregate's model loader, and the embedding model. Each space has a local Qdrant store of
its own, so that none is slowed by the others or has its keyword statistics mixed with theirs.
"""

import json
import runpy
import sys
import time
import uuid
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle, islice
from pathlib import Path

import spacy
from fastembed import SparseTextEmbedding
from mem0 import Memory
from mem0.embeddings.base import EmbeddingBase
from mem0.utils.factory import EmbedderFactory
from mem0.utils.lemmatization import lemmatize_for_bm25
from spacy.lang.en.stop_words import STOP_WORDS

PORT, LOADER, MODEL_NAME = sys.argv[1:]
MODEL = runpy.run_path(LOADER)["load_model"](MODEL_NAME)

spaces: dict[str, Memory] = {}
positions: dict[str, int] = {}


class SameEmbedder(EmbeddingBase):
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return MODEL([text])[0].tolist()


@cache
def keyword_encoder() -> SparseTextEmbedding:
    """The model is only a list of stop words. mem0 would download it, and search by vector alone if it could not."""
    folder = Path("bm25")
    folder.mkdir()
    (folder / "english.txt").write_text("\n".join(STOP_WORDS))
    return SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder))


def create(space: str, path: str) -> Memory:
    store = {"provider": "qdrant", "config": {"path": path, "embedding_model_dims": MODEL(["size"]).shape[1]}}
    spaces[space] = Memory.from_config({"vector_store": store, "embedder": {"provider": "fastembed", "config": {}}})
    spaces[space].vector_store._bm25_encoder = keyword_encoder()
    return spaces[space]


def add(space: str, texts: list[str]) -> None:
    messages = [{"role": "user", "content": text} for text in texts]
    added = create(space, f"qdrant-{len(spaces)}").add(messages, user_id=space, infer=False)["results"]
    positions.update((memory["id"], position) for position, memory in enumerate(added))


def fill(space: str, texts: list[str], count: int) -> None:
    """Not on disk, which only slows the filling: a local store is searched in memory either way."""
    vectors, payloads = zip(*islice(cycle(map(prepared, texts)), count), strict=True)
    ids = [str(uuid.uuid4()) for _ in range(count)]
    create(space, ":memory:").vector_store.insert(vectors, [payload | {"user_id": space} for payload in payloads], ids)
    positions.update((id_, position) for position, id_ in enumerate(ids))


@cache
def prepared(text: str) -> tuple[list[float], dict[str, str]]:
    return MODEL([text])[0].tolist(), {"data": text, "text_lemmatized": lemmatize_for_bm25(text)}


def search(space: str, query: str, limit: int) -> list[tuple[int, str]]:
    results = spaces[space].search(query, top_k=limit, filters={"user_id": space})["results"]
    return [(positions[result["id"]], f"score {result['score']:.2f}") for result in results]


def check_keyword_search() -> None:
    add("check", ["The herons were nesting by the lake.", "My bicycle is green."])
    results = spaces["check"].search("heron nests", filters={"user_id": "check"}, explain=True)["results"]
    if not results[0]["score_details"]["bm25_score"]:
        sys.exit("mem0's keyword search does not work, so a comparison would be unfair to it")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(200, {})

    def do_POST(self) -> None:
        work = {"/add": add, "/fill": fill, "/search": search}[self.path]
        arguments = json.loads(self.rfile.read(int(self.headers["content-length"])))
        started = time.perf_counter()
        try:
            self.reply(200, {"result": work(**arguments), "seconds": time.perf_counter() - started})
        except Exception as error:
            self.reply(500, {"error": repr(error)})

    def reply(self, status: int, body: dict[str, object]) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    if not spacy.util.is_package("en_core_web_sm"):
        sys.exit("spaCy's model en_core_web_sm is not installed")
    EmbedderFactory.provider_to_class["fastembed"] = "__main__.SameEmbedder"
    check_keyword_search()
    HTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
