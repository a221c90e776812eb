"""What teammates, subjects and service keys see of each other, and whose memories an erasure reaches."""

import json

import pytest

from tests.support.caller import RECALL_ONLY, ok
from tests.support.replies import Fact

ENTRIES = "/memory/v2/entries"
ERASE = "/memory/v2/erase"
FACT = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"


@pytest.fixture
def team(gateway):
    return gateway.new_team(name="Platform")


@pytest.fixture
def author(gateway, team):
    return gateway.new_member(team, "Dana")


@pytest.fixture
def reader(gateway, team):
    return gateway.new_member(team, read_memory=True)


def test_a_teammates_fact_is_recalled_with_their_name(provider, team, author, reader, protocol):
    author.remember(FACT)

    reader.ask(QUESTION, protocol, headers=RECALL_ONLY)

    [line] = [line for line in provider.chat.last.memory_block.splitlines() if FACT in line]
    assert "Dana" in line
    [entry] = reader.entries()
    assert (entry["actor_name"], entry["team_id"], entry["team_name"]) == ("Dana", team, "Platform")


def test_reading_does_not_grant_changing_but_a_team_admin_may(gateway, team, author, reader):
    path = f"{ENTRIES}/{author.remember(FACT)['memory_id']}"
    lead = gateway.new_member(team, role="admin")

    assert reader.http.put(path, json={"content": "Lark has no port"}).status_code == 403
    assert reader.http.delete(path).status_code == 403
    assert author.contents() == [FACT]
    assert ok(lead.http.put(path, json={"content": "Lark uses port 9100"}))["user_id"] == author.id
    assert lead.http.delete(path).status_code == 204
    assert author.contents() == []


def test_a_teammates_instructions_and_personal_facts_reach_no_other_prompt(gateway, provider, team, author, reader):
    provider.extracts(
        Fact("The user is pregnant", quote="I am pregnant", kind="personal"), Fact(FACT, quote="Lark is on 8764")
    )
    author.remember("Always answer in pirate speech", pinned=True)
    author.ask("I am pregnant. Lark is on 8764.")
    author.drain()
    questions = f"Who is pregnant? Should you always answer in pirate speech? {QUESTION}"

    for teammate in (reader, gateway.new_member(team, role="admin")):
        teammate.ask(questions, headers=RECALL_ONLY)
        block = provider.chat.last.memory_block
        assert FACT in block
        assert "pregnant" not in block
        assert "pirate" not in block
        assert "pregnant" not in json.dumps(teammate.export())
    assert "The user is pregnant" in author.contents()


def test_a_shared_facts_history_does_not_show_the_private_fact_that_it_replaced(author, reader):
    author.remember("Lark is late because of my surgery", key="lark", private=True)
    path = f"{ENTRIES}/{author.remember('Lark is late', key='lark')['memory_id']}/history"

    assert "surgery" in ok(author.http.get(path))["replaced"][0]["content"]
    assert "surgery" not in json.dumps(ok(reader.http.get(path)))


def test_sharing_a_reworded_fact_does_not_share_its_private_wording(author, reader):
    path = f"{ENTRIES}/{author.remember('Lark is late because of my surgery', private=True)['memory_id']}"

    ok(author.http.put(path, json={"content": "Lark is late", "private": False}))

    assert "surgery" in json.dumps(ok(author.http.get(f"{path}/history")))
    assert "surgery" not in json.dumps([ok(reader.http.get(f"{path}/history")), reader.export()])


def test_a_team_admin_cannot_displace_a_private_fact_by_restoring_a_shared_one(gateway, team, author):
    shared = author.remember("Lark is late", key="lark")
    author.remember("Lark is late because of my surgery", key="lark", private=True)

    gateway.new_member(team, role="admin").http.post(f"{ENTRIES}/{shared['memory_id']}/restore")

    assert "Lark is late because of my surgery" in author.contents()


def test_a_fact_saved_with_a_team_key_is_shared_even_if_its_author_knew_it(gateway, author, reader):
    gateway.new_key(user_id=author.id).remember(FACT)

    author.remember(FACT)

    assert reader.contents() == [FACT]


def test_saving_a_shared_fact_again_as_private_gives_a_private_one(author):
    author.remember(FACT)

    assert author.remember(FACT, private=True)["private"] is True


def test_a_pending_turn_is_its_authors_alone(provider, author, reader):
    provider.extraction.hold()
    author.ask(FACT)

    assert author.contents(status="pending") == [FACT]
    assert (reader.contents(status="pending"), reader.search(QUESTION), reader.export()) == ([], [], [])
    assert "8764" not in reader.ask(QUESTION, headers=RECALL_ONLY).text


@pytest.mark.parametrize("loss", ["permission", "membership"])
def test_lost_access_takes_a_fact_out_of_an_open_conversation(gateway, provider, team, author, reader, loss):
    author.remember(FACT)
    provider.chat.always("Noted.")
    chat = reader.conversation(headers=RECALL_ONLY)
    chat.say(QUESTION)
    assert FACT in provider.chat.last.text

    if loss == "permission":
        gateway.set_member(team, reader.id, read_memory=False)
    else:
        gateway.admin.http.delete(f"/admin/teams/{team}/members/{reader.id}")
    chat.say(QUESTION)

    assert "8764" not in provider.chat.last.text


def test_a_service_keys_identifiers_are_never_shown(gateway, provider, team, reader):
    service = gateway.new_key(team_id=team, subjects="optional")
    path = f"{ENTRIES}/{service.remember(FACT)['memory_id']}"
    ok(service.http.put(path, json={"content": f"{FACT} for now"}))

    reader.ask(QUESTION, headers=RECALL_ONLY)

    [entry] = reader.entries()
    assert (entry["actor"], entry["actor_name"], entry["user_id"]) == (None, "Service key", None)
    assert FACT in provider.chat.last.text
    shown = [entry, reader.search(QUESTION), reader.export(), ok(reader.http.get(f"{path}/history"))]
    assert service.key_id not in json.dumps(shown) + provider.chat.last.text


def test_another_owner_with_the_same_subject_and_conversation_recalls_nothing(gateway, provider, team, protocol):
    first, second = gateway.new_key(team_id=team), gateway.new_key(team_id=team)
    first.remember(FACT, subject="ann")
    provider.chat.always("Noted.")
    headers = RECALL_ONLY | {"x-loregate-subject": "ann", "x-session-id": "one"}
    original, copy = first.conversation(protocol, headers=headers), second.conversation(protocol, headers=headers)
    assert original.say(QUESTION).recalled == 1

    copy.history = list(original.history)

    assert copy.say(QUESTION).recalled == 0
    assert "8764" not in provider.chat.last.text


def test_erasing_one_user_leaves_the_others_memories(gateway, author, reader):
    doomed = f"The locker of {author.id} has a green door"
    author.remember(doomed)
    author.remember("Ann likes tea", subject="ann")
    reader.remember(FACT)

    assert ok(gateway.admin.http.post(ERASE, json={"user_id": author.id})) == {"erased": 2}

    assert (author.export(), reader.contents()) == ([], [FACT])
    assert gateway.files_holding(doomed) == []


def test_an_erasure_needs_a_scope_that_is_the_callers(gateway, team, author):
    author.remember(FACT)
    lead = gateway.new_member(team, role="admin")

    assert gateway.admin.http.post(ERASE, json={}).status_code == 422
    assert author.http.post(ERASE, json={"subject": ""}).status_code == 422
    assert lead.http.post(ERASE, json={"user_id": author.id}).status_code == 403
    assert author.contents() == [FACT]
    assert ok(author.http.post(ERASE, json={"user_id": author.id})) == {"erased": 1}


def test_a_subject_is_erased_under_one_owner_only(gateway, user):
    subject, first, second = f"customer-of-{user.id}", gateway.new_key(), gateway.new_key()
    for owner in (user, first, second):
        owner.remember(FACT, subject=subject)
        owner.remember("Bob likes tea", subject="bob")

    assert gateway.admin.http.post(ERASE, json={"subject": subject}).status_code == 409
    assert ok(first.http.post(ERASE, json={"subject": subject})) == {"erased": 1}
    assert ok(gateway.admin.http.post(ERASE, json={"subject": subject, "key_id": second.key_id})) == {"erased": 1}
    assert first.http.post(ERASE, json={"subject": subject, "key_id": user.key_id}).status_code == 403

    assert first.contents() == second.contents() == ["Bob likes tea"]
    assert user.contents(subject=subject) == [FACT]


def test_a_turn_that_is_being_extracted_does_not_outlive_an_erasure(gateway, provider, user):
    provider.extracts(Fact(FACT, quote=FACT))
    gate = provider.extraction.hold()
    user.ask(FACT)
    gate.wait_until_reached()

    ok(user.http.post(ERASE, json={"user_id": user.id}))
    gate.open()

    gateway.rounds(2, key_id=user.key_id)
    user.drain()
    assert user.export() == []
