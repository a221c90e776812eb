"""Who gets saving and recall: the gate, the administrator's switches, and what the request asks for."""

import json
import uuid
from pathlib import Path

import pytest

from tests.support import sql_trace
from tests.support.gateway import config_for
from tests.support.replies import Fact

POLICY = "x-loregate-memory-policy"
SUBJECT = "x-loregate-subject"
SMG = "x-conversation-memory-config"
STORED = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"
CAT = Fact("The user's cat is called Miso", quote="My cat is called Miso", kind="personal")


def smg(**section):
    return {SMG: json.dumps({"long_term_memory": section})}


def outcome(provider, user, protocol="chat", **options):
    """Send one turn that could both recall and save; check that the header tells the truth, and return it."""
    provider.extraction.requests.clear()
    turn = user.ask(f"I am deploying today. {QUESTION}", protocol, **options)
    user.drain()
    assert ("8764" in provider.chat.last.text) == (turn.memory["recall"] == "active")
    assert ("deploying today" in provider.extracted_user_text) == (turn.memory["store"] == "active")
    assert ("reason" in turn.memory) != (turn.memory["recall"] == turn.memory["store"] == "active")
    return turn.memory["recall"], turn.memory["store"], turn.memory.get("reason")


@pytest.mark.parametrize(
    ("headers", "recall", "store"),
    [
        ({}, "active", "active"),
        ({POLICY: "store_and_recall"}, "active", "active"),
        ({POLICY: "store_only"}, "not_requested", "active"),
        ({POLICY: "Recall_ONLY"}, "active", "not_requested"),
        (smg(enabled=True, policy=" Store_Only "), "not_requested", "active"),
        (smg(enabled=True, policy="recall_only", future_key=1), "active", "not_requested"),
        (smg(enabled=True, policy="store_and_recall", embedding_model_id="another"), "active", "active"),
        (smg(enabled=False, policy="store_and_recall"), "not_requested", "not_requested"),
        (smg(enabled=True), "not_requested", "not_requested"),
    ],
    ids=str,
)
def test_a_request_chooses_its_policy(provider, user, headers, recall, store):
    user.remember(STORED)

    assert outcome(provider, user, headers=headers)[:2] == (recall, store)


def test_the_policy_none_turns_memory_off(provider, user, protocol):
    user.remember(STORED)

    result = outcome(provider, user, protocol, headers={POLICY: "none"})

    assert result == ("not_requested", "not_requested", "explicit_none")
    assert "loregate" not in provider.chat.last.text


@pytest.mark.parametrize(
    "headers",
    [{POLICY: "nonee"}, smg(enabled=True, policy="everything"), {SMG: "{not json"}, {SMG: "[]"}, {SMG: "[" * 3000}],
    ids=["unknown", "unknown in JSON", "malformed", "not an object", "deeply nested"],
)
def test_a_policy_that_cannot_be_read_turns_memory_off_with_a_warning(gateway, provider, user, headers):
    user.remember(STORED)
    logged = len(gateway.output)

    recall, store, reason = outcome(provider, user, headers=headers)

    assert "active" not in (recall, store)
    assert reason == "unrecognized_policy" or SMG in headers
    assert "warn" in gateway.output[logged:].lower()


def test_the_two_switches_are_separate_and_apply_without_a_restart(gateway, provider, user):
    user.remember(STORED)

    gateway.change_settings(enabled=False)
    assert outcome(provider, user) == ("active", "gated_off", "not_enrolled")
    gateway.change_settings(enabled=True, read={"enabled": False})
    assert outcome(provider, user) == ("gated_off", "active", "not_enrolled")
    gateway.change_settings(enabled=False)
    assert outcome(provider, user, headers={POLICY: "store_and_recall"}) == ("gated_off", "gated_off", "not_enrolled")
    assert outcome(provider, user, headers={POLICY: "recall_only"})[:2] == ("gated_off", "not_requested")


def test_each_switch_can_select_users(gateway, provider):
    saver, reader, neither = users = [gateway.new_user() for _ in range(3)]
    for user in users:
        user.remember(STORED)

    gateway.change_settings(everyone=False, user_ids=[saver.id], read={"everyone": False, "user_ids": [reader.id]})

    assert outcome(provider, saver)[:2] == ("gated_off", "active")
    assert outcome(provider, reader)[:2] == ("active", "gated_off")
    assert outcome(provider, neither) == ("gated_off", "gated_off", "not_enrolled")


def test_turning_memory_off_withholds_it_mid_conversation_but_people_can_still_list_and_delete(
    gateway, provider, user, protocol
):
    entry = user.remember(STORED, pinned=True)
    provider.chat.always("I see.")
    chat = user.conversation(protocol)
    assert chat.say(QUESTION).recalled == 1

    gateway.change_settings(enabled=False, read={"enabled": False})
    chat.say("And what is its port again?")

    assert "8764" not in provider.chat.last.text
    assert "loregate" not in provider.chat.last.text
    assert provider.chat.last.tool_names == []
    assert user.contents() == [STORED]
    assert user.http.delete(f"/memory/v2/entries/{entry['memory_id']}").status_code == 204


@pytest.mark.parametrize("policy", ["recall_only", "none"])
def test_what_was_said_with_saving_off_is_not_stored_when_it_is_resent(provider, user, protocol, policy):
    provider.extracts(CAT)
    provider.chat.always("I see.")
    chat = user.conversation(protocol)

    chat.say("My cat is called Miso", headers={POLICY: policy})
    chat.say("I live in Ghent")
    user.drain()

    assert "Ghent" in provider.extracted_user_text
    assert not any("Miso" in request.text for request in provider.extraction.requests)
    assert user.entries() == []


def test_the_runtime_gate_beats_every_setting_and_header(own_gateway, provider):
    gateway = own_gateway(env={"LOREGATE_MEMORY__ENABLED": "false"}).start()

    turn = gateway.new_user().ask("My cat is called Miso", headers={POLICY: "store_and_recall"})

    assert (turn.memory["recall"], turn.memory["store"]) == ("gated_off", "gated_off")
    assert turn.text == "My cat is called Miso"
    assert gateway.files_holding("Miso") == []
    assert provider.extraction.requests == []


def test_a_default_policy_of_none_makes_memory_opt_in(own_gateway, provider):
    user = own_gateway(config_for(provider, memory={"default_policy": "none"})).start().new_user()
    user.remember(STORED)

    assert outcome(provider, user)[:2] == ("not_requested", "not_requested")
    assert outcome(provider, user, headers={POLICY: "store_and_recall"}) == ("active", "active", None)


def test_a_caller_who_is_not_enrolled_costs_no_query(own_gateway):
    gateway = own_gateway(python_arguments=["-P", str(Path(sql_trace.__file__))]).start()
    enrolled, other = gateway.new_user(), gateway.new_user()
    gateway.change_settings(enabled=False, read={"everyone": False, "user_ids": [enrolled.id]})

    def queries(user):
        before = gateway.output.count("SQL> ")
        assert user.post("Hello").status_code == 200
        return gateway.output.count("SQL> ") - before

    # Background polling may fall into any one request, but not into all of them.
    assert min(queries(other) for _ in range(20)) == 0
    assert min(queries(enrolled) for _ in range(5)) > 0


SPELLINGS = {
    "header": lambda name: {"headers": {SUBJECT: name}},
    "safety_identifier": lambda name: {"protocol": "responses", "extra": {"safety_identifier": name}},
    "user": lambda name: {"extra": {"user": f" {name} "}},
    "metadata": lambda name: {"protocol": "messages", "extra": {"metadata": {"user_id": name}}},
    "listed header": lambda name: {"headers": {"X-OpenWebUI-User-Id": name}},
    "config header": lambda name: {"headers": smg(enabled=True, policy="store_and_recall", subject_id=name)},
}


@pytest.mark.parametrize("spelling", SPELLINGS.values(), ids=SPELLINGS)
def test_a_subjects_memories_are_recalled_for_that_subject_only(provider, user, spelling):
    provider.extracts(CAT)
    user.remember(STORED)

    user.ask("My cat is called Miso", **spelling("ana"))
    user.drain()

    assert user.contents(subject="ana") == [CAT.content]
    assert "Miso" in user.ask("What is my cat called?", **spelling("ana")).text
    assert "Miso" not in user.ask("What is my cat called?", **spelling("ben")).text
    assert "Miso" not in user.ask("What is my cat called?").text
    assert "8764" not in user.ask(QUESTION, **spelling("ana")).text


def test_the_subject_header_beats_the_body_which_beats_a_listed_header(user):
    for name, port in (("ana", 1111), ("ben", 2222), ("cai", 3333)):
        user.remember(f"Project Lark uses staging port {port}", subject=name)
    listed = {"X-OpenWebUI-User-Id": "cai"}

    assert "1111" in user.ask(QUESTION, headers={SUBJECT: "ana", **listed}, extra={"user": "ben"}).text
    assert "2222" in user.ask(QUESTION, headers=listed, extra={"user": "ben"}).text


def test_a_user_id_that_is_a_json_text_is_not_a_subject(user):
    user.remember(STORED)
    identity = json.dumps({"device_id": "d1", "session_id": str(uuid.uuid4())})

    assert "8764" in user.ask(QUESTION, "messages", extra={"metadata": {"user_id": identity}}).text


def test_another_owner_with_the_same_subject_and_conversation_recalls_nothing(gateway, provider):
    headers = {SUBJECT: "ana", "x-session-id": "session-1"}
    provider.chat.always("I see.")
    for new_owner in (gateway.new_user, gateway.new_key):
        owner, other = new_owner(), new_owner()
        owner.remember(STORED, subject="ana")
        chat = owner.conversation(headers=headers)
        assert chat.say(QUESTION).recalled == 1
        copy = other.conversation(headers=headers)
        copy.history = list(chat.history)

        assert copy.say(QUESTION).recalled == 0
        assert "8764" not in provider.chat.last.text


def test_a_service_key_has_memory_only_with_a_subject(gateway, provider):
    service = gateway.new_key()
    service.remember(STORED, subject="ana")

    assert outcome(provider, service) == ("gated_off", "gated_off", "no_subject")
    assert outcome(provider, service, headers={SUBJECT: "ana"}) == ("active", "active", None)
    [entry] = service.entries(subject="ana")
    assert (entry["actor"], entry["actor_name"]) == (None, "Service key")


def test_a_key_can_require_ignore_or_do_without_subjects(gateway, provider, user):
    user.remember(STORED)
    service = gateway.new_key(subjects="optional")
    service.remember(STORED)

    assert outcome(provider, gateway.new_key(user_id=user.id, subjects="required"))[2] == "no_subject"
    assert "8764" in gateway.new_key(user_id=user.id, subjects="ignore").ask(QUESTION, extra={"user": "ana"}).text
    assert outcome(provider, service) == ("active", "active", None)


def test_a_request_may_name_the_extraction_model(provider, user):
    user.ask("I use Helix", headers=smg(enabled=True, policy="store_only", extraction_model_id="mock/large"))

    assert provider.extraction.wait_for().json["model"] == "large"
