"""What makes one memory come before another."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loregate.memory import dates
from loregate.stamps import to_day
from tests.support.caller import RECALL_ONLY, ok

FILLER = ["The user cycles to work", "The team meets on Tuesdays", "Invoices are sent as PDF", "The garden faces south"]


def load(user, *lines):
    lines = [line if isinstance(line, dict) else {"content": line} for line in lines]
    ok(user.http.post("/memory/v2/import", content="\n".join(map(json.dumps, lines))))


def first(user, query):
    return user.search(query)[0]


def test_an_identifier_matches_exactly(user):
    names = ["Lark-c37c8ac9", "Lark-80ff6b2d", "Lark-80ff6b2e", "Lark-1d2e3f40"]
    load(user, *(f"Project {name} uses staging port {8760 + number}" for number, name in enumerate(names)))

    for name in names:
        assert name in first(user, f"Which staging port does {name} use?")["content"]


@pytest.mark.parametrize("typo", ["zanzibra", "zanzbar", "zanziibar", "zanzobar"])
def test_a_typo_finds_its_word(user, typo):
    load(user, "The billing database is called Zanzibar", *FILLER)

    found = first(user, typo)

    assert "Zanzibar" in found["content"]
    assert f"words: {typo}" in found["why"]


def test_a_word_that_is_known_is_not_taken_for_a_typo(user):
    load(user, "Marta owns the deploy script", "Marty owns the deploy script")

    assert [found["content"][:5] for found in user.search("Marta") if "words" in found["why"]] == ["Marta"]


def test_a_script_that_the_model_does_not_know_is_matched_by_its_characters(user):
    load(user, "我的猫叫团子", "我每天骑自行车上班", "会议在星期二举行")

    assert first(user, "团子")["content"] == "我的猫叫团子"
    assert user.ask("我的猫叫什么名字？", headers=RECALL_ONLY).recalled == 1
    assert user.ask("请解释量子力学", headers=RECALL_ONLY).recalled == 0


def test_a_long_paste_recalls_by_its_question(user):
    load(user, "The user is allergic to peanuts", *FILLER)
    paste = "\n".join(f"step {number}: compiled module {number} without warnings." for number in range(400))

    turn = user.ask(f"{paste}\nBy the way, which foods am I allergic to?\n{paste[:300]}", headers=RECALL_ONLY)

    assert "allergic to peanuts" in turn.text


def test_a_short_follow_up_uses_the_turn_before_it(provider, user):
    load(user, "Lark listens on port 9443 when live", "The theatre production opens in May", *FILLER)
    chat = user.conversation(headers=RECALL_ONLY)
    chat.add("user", "Which port does Lark listen on in staging?")
    chat.add("assistant", "I do not know.")

    chat.say("and in production?")

    assert "9443" in provider.chat.last.memory_block


def test_a_short_new_question_is_not_drowned_by_the_turn_before_it(provider, user):
    load(user, "The user's cat is called Miso", *FILLER)
    chat = user.conversation(headers=RECALL_ONLY)
    chat.add("user", "How do I configure a reverse proxy with TLS termination and rate limiting in nginx?")
    chat.add("assistant", "With a server block.")

    chat.say("What is my cat called?")

    assert "Miso" in provider.chat.last.memory_block


def test_a_date_in_the_query_favours_what_was_said_then(user):
    trips = {"Oslo": "2024-03-10", "Lima": "2024-07-02", "Pune": "2024-11-20"}
    load(user, *({"content": f"The user flew to {city}", "occurred_at": day} for city, day in trips.items()))

    for city, words in (("Oslo", "in March 2024"), ("Lima", "on 2 July"), ("Pune", "on 2024-11-20")):
        found = first(user, f"Where did I fly {words}?")
        assert city in found["content"]
        assert "date" in found["why"]


def test_an_answer_is_found_by_the_question_before_it(user):
    def turns(conversation, *texts):
        return [
            {"content": text, "conversation": conversation, "speaker": ("host", "guest")[number % 2]}
            for number, text in enumerate(texts)
        ]

    load(
        user,
        *turns("a", "Where do you keep the spare key?", "Under the blue pot, next to the shed"),
        *turns("b", "Is there a spare room?", "The attic is free all summer"),
        *turns("c", "Which pot is for soup?", "The blue one, in the kitchen"),
    )

    found = user.search("Where is the spare key?", limit=2)

    assert "Under the blue pot, next to the shed" in [each["content"] for each in found]
    assert all(each["why"] for each in found)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("on the 3rd of May, 2023", "2023-05-03"),
        ("since Oct 12 2021", "2021-10-12"),
        ("during 2019", "2019-01-01"),
        ("what did I say yesterday", "2025-06-14"),
        ("I may march on", None),
        ("port 2024 of build-2023-11x", None),
        ("on 31 February 2023", None),
    ],
)
def test_dates_are_told_from_other_words_and_numbers(text, day):
    spans = dates.named_in(text, datetime(2025, 6, 15, 12, tzinfo=UTC))

    assert (to_day(spans[-1].start) if spans else None) == day


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from(["in", "may", "Feb", "29", "0", "99", "2024", "2024-13-40", "of", "1st", ",", "last"])))
def test_any_words_give_spans_in_order(words):
    edges = [edge for span in dates.named_in(" ".join(words), datetime.now(UTC)) for edge in span[:2]]

    assert edges == sorted(set(edges))
