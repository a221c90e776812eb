"""Which of a model's claims the words bear out."""

import pytest

from tests.support.replies import Fact


@pytest.mark.parametrize(
    ("said", "quote", "content", "kept"),
    [
        ("I have 2 kids", "I have 2 kids", "The user has 3 kids", False),
        ("I have two kids", "I have two kids", "The user has 2 kids", True),
        ("Lark listens on 8764", "Lark listens on 8764", "Lark listens on 876", False),
        ("The rent is 1200", "The rent is 1200", "The rent is 1,200", True),
        ("I signed the lease yesterday", "I signed the lease", "The user signed the lease on 9 March 2024", True),
        ("Should I move to Berlin?", "I move to Berlin", "The user moves to Berlin", False),
        ("If I were vegan, what could I cook?", "I were vegan", "The user is vegan", False),
        ("I'm allergic to peanuts, what can I eat?", "allergic to peanuts", "The user is allergic to peanuts", True),
        ("Soy celíaca, ¿qué puedo cenar?", "Soy celíaca", "La usuaria es celíaca", True),
        ("Can you always answer in French?", "always answer in French", "Always answer in French", True),
    ],
)
def test_a_fact_is_kept_only_where_its_turn_bears_it_out(provider, user, said, quote, content, kept):
    provider.chat.always("Fine.")
    provider.extracts(Fact(content, quote))

    user.ask(said)
    user.drain()

    assert user.contents() == [content] * kept


@pytest.mark.parametrize("other", ["allergic to shellfish", "not allergic to peanuts"])
def test_a_different_fact_is_not_lost_as_a_repeat(provider, user, other):
    user.remember("The user is allergic to peanuts")
    provider.extracts(Fact(f"The user is {other}", other, relation="repeats", known_id=1))

    user.ask(f"I am {other}")
    user.drain()

    assert len(user.contents()) == 2
