"""A fact said in one conversation is known in the next. The provider echoes its prompt, so recall shows in replies."""

import re

from tests.support.replies import Fact
from tests.support.wire import PROTOCOLS

SAID = "Remember that project Lark uses staging port 8764"
FACT = Fact("Project Lark uses staging port 8764", quote="project Lark uses staging port 8764")
QUESTION = "Which staging port does project Lark use?"
EVERY_WAY = [(protocol, stream) for protocol in PROTOCOLS for stream in (False, True)]


def test_a_fact_is_known_at_once_while_extraction_is_still_running(provider, user, protocol, stream):
    provider.extraction.hold()
    user.ask(SAID, protocol, stream)

    assert "8764" in user.ask(QUESTION, protocol, stream).text


def test_an_extracted_fact_is_known_on_every_protocol_with_any_key_of_the_user(gateway, provider, user, protocol):
    provider.extracts(FACT)
    user.ask(SAID, protocol)
    user.drain()
    other_key = gateway.new_key(user_id=user.id)

    for way in EVERY_WAY:
        turn = other_key.ask(QUESTION, *way)
        assert FACT.content in turn.text, way
        assert turn.memory == {"recall": "active", "store": "active", "recalled": "1"}


def test_another_user_is_told_nothing(gateway, provider, user):
    stranger = gateway.new_user()
    provider.extracts(FACT)
    extraction = provider.extraction.hold()
    user.ask(SAID)

    assert "8764" not in stranger.ask(QUESTION).text
    extraction.open()
    user.drain()
    assert "8764" not in stranger.ask(QUESTION).text
    assert "8764" in user.ask(QUESTION).text


def test_what_was_acknowledged_survives_a_kill(own_gateway, provider):
    gateway = own_gateway().start()
    user, stranger = gateway.new_user(), gateway.new_user()
    provider.extracts(FACT, Fact("The user's cat is called Miso", quote="My cat is called Miso"))
    user.ask(SAID)
    user.drain()
    user.remember("The user's favourite editor is Helix")
    provider.extraction.hold()
    user.ask("My cat is called Miso", stream=True)

    gateway.kill()
    gateway.start()

    for way in EVERY_WAY:
        assert "8764" in user.ask(QUESTION, *way).text, way
    assert "Helix" in user.ask("What is my favourite editor?").text
    assert "Miso" in user.ask("What is my cat called?").text
    assert not re.search("8764|Helix", stranger.ask(QUESTION).text)
