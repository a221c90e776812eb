"""The embedder as a folder or a provider, and a change from one to the other."""

import shutil
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from tests.memory.test_import import counts, send
from tests.support.caller import ok
from tests.support.gateway import EMBEDDING_MODEL, config_for
from tests.support.replies import Failure
from tests.support.waiting import eventually

BEAGLE, INVOICES, VIOLIN = "I keep a beagle called Biscuit", "Invoices go out on Fridays", "I play the violin"


def meant(user, query):
    """What a chat would recall."""
    return [result["content"] for result in user.search(query, relevant_only=True)]


def embedded(provider):
    return {text for request in provider.embeddings.requests for text in request.json["input"]}


def test_a_changed_model_works_by_keyword_at_once_and_gets_its_vectors_in_the_background(
    own_gateway, provider, tmp_path
):
    folder = shutil.copytree(Path(try_to_load_from_cache(EMBEDDING_MODEL, "config.json")).parent, tmp_path / "model")
    gateway = own_gateway(env={"HF_HUB_CACHE": str(tmp_path / "empty")})
    gateway.config = config_for(provider, memory={"embedding_model": "mock/embedder"})
    user = gateway.start().new_user()
    assert send(user, [{"content": BEAGLE}, {"content": INVOICES}])["without_vector"] == 0
    assert (embedded(provider), provider.embeddings.last.json["model"]) == ({BEAGLE, INVOICES}, "embedder")
    assert meant(user, "my dog") == []

    gateway.config = config_for(provider, memory={"embedding_model": str(folder)})
    gateway.restart()
    assert ok(gateway.http.get("/health/ready"))["recall"] == "semantic"
    eventually(lambda: meant(user, "my dog") == [BEAGLE], "vectors from the folder's model")

    gateway.config = config_for(provider, memory={"embedding_model": "mock/another"})
    provider.reset()
    provider.embeddings.always(Failure(400, "Not yet"))
    gateway.restart()
    assert user.search("Fridays")[0]["content"] == INVOICES
    report = send(user, [{"content": VIOLIN}])
    assert (counts(report), report["without_vector"]) == ((1, 0, 0), 1)
    assert user.search("violin")[0]["content"] == VIOLIN

    provider.reset()
    eventually(lambda: {BEAGLE, INVOICES, VIOLIN} <= embedded(provider), "every memory to be embedded again")
    eventually(lambda: "meaning" in user.search(VIOLIN)[0]["why"], "the new vectors to be used")
