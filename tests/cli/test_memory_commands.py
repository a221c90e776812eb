"""`memory`, and its import."""

import json

from tests.support.gateway import ADMIN_KEY, PROVIDER_KEY
from tests.support.replies import Fact

WITH_PROVIDER = {"PROVIDER_KEY": PROVIDER_KEY, "LOREGATE_ADMIN_KEY": ADMIN_KEY}


def test_a_memory_is_added_found_and_deleted_beside_a_gateway(live, gateway, user):
    user.remember("The standup is at nine")
    user.search("standup")  # the gateway now holds an index
    gateway.new_user().remember("My dog is a poodle")
    memory_id = live.ok("memory", "add", "My dog is a beagle", "--user", user.id).strip()

    assert user.search("What pet do I have?")[0]["memory_id"] == memory_id
    assert live.json("memory", "search", "What pet do I have?", "--user", user.id)[0]["memory_id"] == memory_id
    assert live.json("memory", "list", "--user", user.id) == user.entries()
    assert "--user" in live.fails("memory", "delete", memory_id, "--yes")

    live.ok("memory", "delete", memory_id, "--user", user.id, "--yes")
    assert memory_id not in [hit["memory_id"] for hit in user.search("beagle")]


def test_text_stays_text(live, user):
    content = "[red]x[/blue] :smile: \x1b]0;title\x07 \x9b2J \u202e\nsecond line"
    user.remember(content)

    _, row = live.ok("memory", "list", "--user", user.id).splitlines()
    assert row.endswith(r"[red]x[/blue] :smile: \u001b]0;title\u0007 \u009b2J \u202e second line")
    exported = live.ok("memory", "export", "--user", user.id)
    assert exported.isascii() and json.loads(exported)["content"] == content


def test_erasure_keeps_to_its_subject_and_reaches_a_deleted_user(live, gateway, user):
    user.remember("Their tea is oolong", subject="guest")
    user.remember("My tea is quillberry")

    assert live.json("memory", "erase", "--user", user.id, "--subject", "guest", "--yes") == {"erased": 1}
    assert user.contents() == ["My tea is quillberry"]

    live.ok("users", "delete", user.id, "--yes")
    assert live.json("memory", "erase", "--user", user.id, "--yes") == {"erased": 1}
    assert gateway.files_holding("quillberry") == []


def test_everyones_memories_move_to_another_installation(idle, install, tmp_path):
    idle.ok("users", "create", "ops")
    idle.ok("memory", "add", "Deploys are on Tuesdays", "--user", "ops")
    idle.ok("memory", "add", "My editor is Helix")
    file, other = tmp_path / "all.jsonl", install("other")

    assert idle.json("memory", "export", file, "--all")["exported"] == 2
    assert "database itself" in idle.fails("memory", "export", idle.data_dir / "loregate.db", "--yes", status=2)
    assert file.stat().st_mode & 0o077 == 0
    assert other.json("memory", "import", file, "--all")["imported"] == 2
    assert other.contents("--user", "ops") == ["Deploys are on Tuesdays"]
    assert other.contents() == ["My editor is Helix"]


def test_a_dry_run_previews_and_a_second_import_adds_nothing(idle, tmp_path):
    file = tmp_path / "notes.md"
    file.write_text("- Likes oolong\n\n- Lives in Porto\n")

    shown = idle.ok("memory", "import", file, "--dry-run")
    assert "Lives in Porto" in shown and "Would import 2" in shown
    assert idle.contents() == []

    assert idle.json("memory", "import", file, "--subject", "guest")["imported"] == 2
    assert idle.json("memory", "import", file, "--subject", "guest")["duplicates"] == 2
    assert idle.contents("--subject", "guest") == ["Likes oolong", "Lives in Porto"]


def test_a_bad_line_fails_the_command_and_the_others_are_imported(idle, tmp_path):
    file = tmp_path / "notes.jsonl"
    file.write_text('{"content": "Likes oolong"}\n{"content": \n')

    assert "line 2: " in idle.fails("memory", "import", file, "--subject", "guest")
    assert idle.contents("--subject", "guest") == ["Likes oolong"]


def test_extraction_shows_its_cost_and_asks_first(live, user, provider, tmp_path):
    message = {"sender": "human", "text": "I moved to Porto last spring", "created_at": "2024-03-01T10:00:00Z"}
    file = tmp_path / "conversations.json"
    file.write_text(json.dumps([{"uuid": "one", "chat_messages": [message]}]))
    provider.extracts(Fact("The user moved to Porto", "I moved to Porto"))
    words = ("memory", "import", file, "--extract", "--model", "priced", "--user", user.id)

    asked = live.fails(*words, answer="n\n", env=WITH_PROVIDER)
    assert "1 call to priced" in asked and "$" in asked
    assert provider.extraction.requests == []

    assert live.json(*words, "--yes", env=WITH_PROVIDER)["memories"] == 1
    assert user.contents() == ["The user moved to Porto"]
