import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loregate.memory.scrub import REMOVED, scrub

SECRETS = [
    ("DB is postgres://app:{}@db.example/prod", "FAKEpw123"),
    ("DB is postgres://app:{}@db.example/prod", "FAKE@p/w#1"),
    ("redis://:{}@cache.example:6379", "fakefake"),
    ("my password is {}.", "swordfish"),
    ("The password for the staging database is {}", "Fake-9-pass"),
    ("I changed the wifi password to {}", "fake2027"),
    ('{{"api_key": "{}"}}', "made-up-value"),
    ("export AWS_SECRET_ACCESS_KEY={}", "fake/FAKE+fakefakefakefake"),
    ("DB_PASSWORD={} DB_HOST=db", "fakefake"),
    ("use {} for OpenAI", "sk-proj-" + "Fake1" * 6),
    ("token {}", "ghp_" + "F4ke" * 9),
    ("Authorization: Bearer {}", "fake0fake1fake2fake3"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "ZmFrZWZha2U="),
    ("my card is {}", "4111 1111 1111 1111"),
    ("我的密码是{}", "fake1234"),
]
HARMLESS = [
    "The password is stored in Vault",
    "I use a password manager",
    "The token limit is 4096",
    "Lark-80ff6b2d runs at http://lark.example:8764/path and mails ops@lark.example",
    "API_KEY=$OPENAI_API_KEY",
    "We pin numpy to 2.1",
    "Always pin 2.1.0 of the parser",
    "Commit 4f2a9c0d1e3b5a7c9e1f3a5b7c9d1e3f5a7b9c1d fixed the task-scheduler-configuration",
    "The secret is patience",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_is_removed_and_the_rest_is_kept(template, secret):
    cleaned = scrub(f"Note: {template.format(secret)}\nEnd")

    assert secret not in cleaned
    assert cleaned.startswith("Note: ")
    assert cleaned.endswith("\nEnd")
    assert REMOVED in cleaned


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_of_secrets_is_kept(text):
    assert scrub(text) == text


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([template.format(secret) for template, secret in SECRETS] + HARMLESS), max_size=6))
def test_scrubbing_twice_changes_nothing_more(lines):
    once = scrub("\n".join(lines))

    assert scrub(once) == once
