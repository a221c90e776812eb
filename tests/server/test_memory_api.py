"""Settings, status, entries, search and jobs."""

import pytest

from tests.support.caller import ok
from tests.support.gateway import SETTINGS

ENTRIES = "/memory/v2/entries"


def test_only_an_admin_key_administers(gateway, user):
    assert user.http.get(SETTINGS).status_code == 403
    assert user.http.put(SETTINGS, json=gateway.settings()).status_code == 403
    assert user.http.post("/admin/users", json={"id": "uninvited"}).status_code == 403
    assert user.http.post("/admin/keys", json={"user_id": user.id, "admin": True}).status_code == 403


def test_a_duplicate_user_and_a_key_for_an_unknown_one_are_refused(gateway, user):
    assert gateway.admin.http.post("/admin/users", json={"id": user.id}).status_code == 409
    assert gateway.admin.http.post("/admin/keys", json={"user_id": "nobody-at-all"}).status_code in (404, 422)


def test_settings_read_back_as_written(gateway, user):
    changes = {"everyone": False, "user_ids": [user.id], "capture_instructions": "Keep only decisions."}

    gateway.change_settings(**changes, read={"enabled": False})

    settings = gateway.settings()
    assert {name: settings[name] for name in changes} == changes
    assert settings["read"] == {"enabled": False, "everyone": True, "user_ids": []}
    assert {"enabled", "mode", "agent_forget", "keep_transcripts"} <= settings.keys()


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"capture_instructions": "  \n"}, "capture_instructions"),
        ({"colour": "blue"}, "colour"),
        ({"mode": "telepathy"}, "mode"),
        ({"everyone": False, "user_ids": ["nobody-at-all"]}, "nobody-at-all"),
        ({"everyone": False, "user_ids": []}, "user"),
        ({"read": {"enabled": True, "everyone": False, "user_ids": []}}, "user"),
        ({"read": {"enabled": True, "everyone": False, "user_ids": ["nobody-at-all"]}}, "nobody-at-all"),
    ],
)
def test_bad_settings_are_422_and_change_nothing(gateway, mistake, named):
    gateway.change_settings()
    before = gateway.settings()

    response = gateway.admin.http.put(SETTINGS, json=before | mistake)

    assert response.status_code == 422
    assert named in response.text
    assert gateway.settings() == before


def test_status_says_what_the_caller_may_do(gateway):
    user = gateway.new_user(name="Dana")
    expected = {"active": True, "save_enabled": True, "read_enabled": True, "admin_view": False}
    expected |= {"user_id": user.id, "user_name": "Dana", "team_ids": []}

    assert ok(user.http.get("/memory/v2/status")) == expected
    gateway.change_settings(enabled=False)
    assert ok(user.http.get("/memory/v2/status")) == expected | {"save_enabled": False}
    gateway.change_settings(read={"enabled": False})
    assert ok(user.http.get("/memory/v2/status"))["active"] is False
    assert ok(gateway.admin.http.get("/memory/v2/status"))["admin_view"] is True


def test_an_entry_keeps_its_fields(gateway):
    user = gateway.new_user(name="Dana")
    fields = {"key": "lark-port", "title": "Lark's port", "evidence": "From the runbook", "scope": "lark"}
    fields |= {"when_to_use": "When deploying", "source": "runbook", "pinned": True, "private": True}

    made = user.remember("Project Lark uses staging port 8764", **fields)

    assert fields.items() <= made.items()
    assert (made["status"], made["user_id"], made["actor_name"], made["can_edit"]) == ("active", user.id, "Dana", True)
    assert {"created_at", "updated_at", "actor", "team_id", "team_name", "speaker", "origin", "revision"} <= made.keys()
    assert ok(user.http.get(f"{ENTRIES}/{made['memory_id']}")) == made
    assert user.entries() == [made]


@pytest.mark.parametrize(
    "body",
    [{}, {"content": ""}, {"content": "  "}, {"content": "x" * 8001}, {"content": 7}, {"content": "A", "pinned": "?"}],
    ids=["missing", "empty", "blank", "too long", "not text", "bad flag"],
)
def test_a_bad_entry_is_422(user, body):
    assert user.http.post(ENTRIES, json=body).status_code == 422
    assert user.entries() == []


def test_malformed_and_absurdly_nested_json_is_a_client_error(user):
    for body in ('{"content": ', '{"content": ' + "[" * 100_000 + "]" * 100_000 + "}", '{"content": "a \\ud83d"}'):
        response = user.http.post(ENTRIES, content=body, headers={"content-type": "application/json"})
        assert response.status_code in (400, 422), body[:30]


def test_entries_are_listed_newest_first_in_pages(user):
    contents = [f"Server {number} listens on port {8000 + number}" for number in range(23)]
    for content in contents:
        user.remember(content)
    contents.reverse()

    first_page = user.entries()
    cursor = {"before_updated_at": first_page[-1]["updated_at"], "before_memory_id": first_page[-1]["memory_id"]}

    assert [entry["content"] for entry in first_page] == contents[:20]
    assert user.contents(**cursor) == contents[20:]
    assert user.contents(limit=2, offset=3) == contents[3:5]
    for bad in ({"limit": 201}, {"limit": 0}, {"offset": -1}, {"status": "lost"}):
        assert user.http.get(ENTRIES, params=bad).status_code == 422, bad


def test_search_and_a_listing_with_a_query_rank_the_best_match_first(user):
    for content in ("The user's cat is called Miso", "Project Lark uses staging port 8764", "The user lives in Ghent"):
        user.remember(content)

    results = user.search("Lark staging port")

    assert "8764" in results[0]["content"]
    assert results[0]["why"]
    assert [result["score"] for result in results] == sorted((result["score"] for result in results), reverse=True)
    assert len(user.search("the user", limit=1)) == 1
    assert "Miso" in user.contents(query="my pet kitten")[0]
    assert user.search("what is 17 x 3?", relevant_only=True) == []


def test_an_edit_is_recalled_at_once_and_a_stale_one_is_409(user):
    made = user.remember("Project Lark uses staging port 8764")
    path = f"{ENTRIES}/{made['memory_id']}"
    assert "8764" in user.ask("Which port does Lark use?").text
    edit = {"content": "Project Lark uses staging port 9100", "expected_revision": made["revision"]}

    edited = ok(user.http.put(path, json=edit))
    stale = user.http.put(path, json=edit | {"content": "Project Lark has no port"})

    assert edited["revision"] > made["revision"]
    assert stale.status_code == 409
    assert user.contents() == [edit["content"]]
    answer = user.ask("Which staging port is Lark on?").text
    assert "9100" in answer
    assert "8764" not in answer


def test_a_deleted_entry_is_gone_from_every_view(user):
    path = f"{ENTRIES}/{user.remember('Project Lark uses staging port 8764')['memory_id']}"
    assert user.search("Lark")

    assert user.http.delete(path).status_code == 204

    assert (user.http.get(path).status_code, user.http.delete(path).status_code) == (404, 404)
    assert (user.entries(), user.search("Lark")) == ([], [])
    assert "8764" not in user.ask("Which staging port does Lark use?").text


def test_another_users_entry_is_404_but_an_admin_can_browse_it(gateway, user):
    made = user.remember("Project Lark uses staging port 8764")
    path = f"{ENTRIES}/{made['memory_id']}"
    stranger = gateway.new_user()

    assert stranger.http.get(path).status_code == 404
    assert stranger.http.put(path, json={"content": "Mine", "expected_revision": made["revision"]}).status_code == 404
    assert stranger.http.delete(path).status_code == 404
    assert "8764" not in stranger.http.get(ENTRIES, params={"user_id": user.id}).text
    assert (stranger.entries(), stranger.search("Lark")) == ([], [])
    assert gateway.admin.contents(user_id=user.id) == [made["content"]]
    assert "8764" not in gateway.admin.ask("Lark's port?", headers={"x-loregate-memory-policy": "recall_only"}).text


def test_jobs_are_the_callers_own(gateway, provider, user):
    provider.extraction.hold()
    user.ask("My cat is called Miso")

    assert user.jobs() == {"pending": 1, "failed": 0, "failures": []}
    assert gateway.new_user().jobs() == {"pending": 0, "failed": 0, "failures": []}
