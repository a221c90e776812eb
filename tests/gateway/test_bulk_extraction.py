"""A chat export, extracted by a second process's graph over the database of a gateway that is serving."""

import asyncio
import json
from contextlib import closing
from dataclasses import replace

import pytest

from loregate import app, config
from loregate.errors import Forbidden
from loregate.memory.formats import read
from loregate.storage import accounts
from loregate.storage.database import Database
from tests.support.gateway import ADMIN_KEY, PROVIDER_KEY
from tests.support.replies import Fact, Failure, facts_json

OSLO = Fact("The user lives in Oslo", quote="I live in Oslo", kind="personal")
LIMA = Fact("The user lives in Lima", quote="I moved to Lima", kind="personal")


def chat(name, *said):
    messages = [
        {"sender": sender, "text": text, "created_at": f"{day}T10:00:00Z"}
        for day, words in said
        for sender, text in (("human", words), ("assistant", "Good to know."))
    ]
    return {"uuid": name, "chat_messages": messages}


MOVE = [chat("new", ("2023-06-01", "I moved to Lima")), chat("old", ("2021-02-03", "I live in Oslo"))]


@pytest.fixture
def extract(gateway, user, tmp_path):
    def extract(chats, model="priced", run=True):
        path = tmp_path / "conversations.json"
        path.write_text(json.dumps(chats))
        return asyncio.run(work(path, model, run))

    async def work(path, model, run):
        place = {"data_dir": gateway.data_dir, "database_url": gateway.database_url}
        settings = config.load(gateway.folder / "loregate.toml", place)
        with closing(Database.open(settings)) as database:
            key = await database.read(accounts.get_key, user.key_id)
        async with app.built(settings, {"PROVIDER_KEY": PROVIDER_KEY, "LOREGATE_ADMIN_KEY": ADMIN_KEY}) as graph:
            plan = await graph.extraction.estimate(key, read(path).records, model=model)
            if not run:
                return plan.estimate, None
            await graph.embedder.load()
            return plan.estimate, await graph.extraction.run(plan)

    return extract


def test_an_estimate_calls_no_model_and_invents_no_price(provider, user, extract):
    chats = [chat("long", *(("2022-01-01", f"I own {number} hats") for number in range(9))), {"uuid": "broken"}]

    priced, _ = extract(chats, run=False)
    unpriced, _ = extract(chats, model="fast", run=False)

    assert (priced.turns, priced.calls, priced.unreadable) == (9, 2, 1)
    assert priced.cost_usd == pytest.approx(priced.input_tokens * 0.001 + priced.output_tokens * 0.002)
    assert priced.cost_usd > 0 and unpriced.cost_usd is None
    assert provider.extraction.requests == user.entries() == []


def test_later_facts_supersede_earlier_ones_and_nothing_is_extracted_twice(gateway, provider, user, extract):
    def answer(request):
        known = request.known.get(OSLO.content)
        return facts_json(replace(LIMA, relation="replaces", known_id=known) if known else OSLO)

    provider.extraction.always(answer)

    estimate, outcome = extract(MOVE)
    again, _ = extract(MOVE)

    assert [turn["date"] for call in provider.extraction.requests for turn in call.turns] == [
        "2021-02-03",
        "2023-06-01",
    ]
    assert (estimate.calls, outcome.extracted, outcome.memories, outcome.failed, outcome.left) == (2, 2, 2, 0, 0)
    assert (again.turns, again.already_extracted) == (0, 2)
    [fact] = user.entries()
    assert (fact["content"], fact["occurred_at"][:10]) == (LIMA.content, "2023-06-01")
    assert user.contents(status="superseded") == [OSLO.content]
    assert [row["purpose"] for row in gateway.rounds(2, key_id=user.key_id)] == ["extraction"] * 2


def test_transcripts_are_kept_where_that_is_on(gateway, provider, user, extract):
    gateway.change_settings(keep_transcripts=True)
    provider.extracts(OSLO)

    extract(MOVE[1:])

    assert {OSLO.content, "I live in Oslo"} <= set(user.contents())


def test_a_failing_provider_ends_the_run_and_the_next_takes_everything_up(provider, user, extract):
    chats = [chat(str(day), (f"2021-02-0{day}", "I live in Oslo")) for day in range(1, 5)]
    provider.extraction.always(Failure(400))

    _, outcome = extract(chats)

    assert (outcome.extracted, outcome.failed, outcome.left) == (0, 3, 1)
    assert [failure.line for failure in outcome.errors] == [1, 3, 5]
    assert user.entries() + user.entries(status="pending") == []

    provider.extracts(OSLO)
    assert extract(chats)[1].extracted == 4
    assert user.contents() == [OSLO.content]


def test_nothing_is_extracted_while_saving_is_off(gateway, extract):
    gateway.change_settings(enabled=False)

    with pytest.raises(Forbidden, match="Save memories"):
        extract(MOVE)
