"""Users, teams, members, keys and the audit log."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.caller import NO_MEMORY, Caller, error_message, ok
from tests.support.waiting import eventually

FACT = "Project Lark uses staging port 8764"


@pytest.fixture
def admin(gateway):
    return gateway.admin.http


@pytest.fixture(params=["users", "teams", "keys"])
def path(request, gateway, user):
    """Of a new user, team or key."""
    ids = {"users": user.id, "teams": gateway.new_team(), "keys": user.key_id}
    return f"/admin/{request.param}/{ids[request.param]}"


def test_every_admin_route_needs_an_admin_key(gateway, admin):
    lead = gateway.new_member(gateway.new_team(), role="admin")
    paths = ok(admin.get("/openapi.json"))["paths"]
    routes = [(method, re.sub("{.*?}", "x", p)) for p in paths if p.startswith("/admin/") for method in paths[p]]

    assert len(routes) > 20
    for method, route in routes:
        assert lead.http.request(method, route, json={}).status_code == 403, (method, route)
        assert gateway.http.request(method, route, json={}).status_code == 401, (method, route)


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_an_update_changes_only_the_named_fields_and_null_clears(admin, path, method):
    fields = {"name": "Lark", "rpm": 5, "tpm": 900, "max_concurrent": 2, "budget_usd": 1.5, "budget_period": "week"}
    ok(admin.request(method, path, json=fields))

    changed = ok(admin.request(method, path, json={"rpm": None, "tpm": 100}))

    assert (fields | {"rpm": None, "tpm": 100, "spent_usd": 0}).items() <= changed.items()
    assert ok(admin.get(path)) == changed


def test_a_bad_update_is_422_and_an_unknown_record_404(admin, path):
    before = ok(admin.get(path))

    for bad in ({"rpm": -1}, {"tpm": 10**30}, {"budget_usd": -1}, {"budget_period": "year"}, {"colour": "blue"}):
        assert admin.patch(path, json=bad).status_code == 422, bad
    for method in ("GET", "PUT", "PATCH", "DELETE"):
        assert admin.request(method, f"{path}-not", json={}).status_code == 404, method
    assert ok(admin.get(path)) == before


@pytest.mark.parametrize("kind", ["users", "teams", "keys"])
def test_lists_come_in_pages(gateway, admin, kind):
    for _ in range(3):
        gateway.new_user(team_id=gateway.new_team())

    three = ok(admin.get(f"/admin/{kind}", params={"limit": 3}))[kind]

    assert len(three) == 3
    assert ok(admin.get(f"/admin/{kind}", params={"limit": 2, "offset": 1}))[kind] == three[1:]


def test_a_team_key_makes_its_user_a_plain_member_and_demotes_nobody(gateway, admin):
    team = gateway.new_team()
    plain, lead = gateway.new_user(team_id=team), gateway.new_member(team, role="admin", read_memory=True)

    gateway.new_key(user_id=lead.id, team_id=team)

    members = ok(admin.get(f"/admin/teams/{team}/members"))["members"]
    roles = {member["user_id"]: (member["role"], member["read_memory"]) for member in members}
    assert roles == {plain.id: ("member", False), lead.id: ("admin", True)}
    assert admin.post("/admin/teams", json={"id": team}).status_code == 409
    assert admin.put(f"/admin/teams/{team}/members/nobody-at-all", json={}).status_code in (404, 422)
    assert admin.post("/admin/keys", json={"team_id": "no-such-team"}).status_code in (404, 422)


def test_keys_are_filtered_and_their_secrets_never_shown_again(gateway, admin, user):
    team = gateway.new_team()
    second = gateway.new_key(user_id=user.id, team_id=team)

    by_user, by_team = (
        ok(admin.get("/admin/keys", params=query)) for query in ({"user_id": user.id}, {"team_id": team})
    )

    assert {key["id"] for key in by_user["keys"]} == {user.key_id, second.key_id}
    assert [key["id"] for key in by_team["keys"]] == [second.key_id]
    assert second.key not in json.dumps(by_user) + admin.get(f"/admin/keys/{second.key_id}").text
    assert gateway.files_holding(second.key) == []


def test_a_revoked_key_stops_working_and_stays_readable(admin, user):
    user.ask("Hello", headers=NO_MEMORY)

    assert admin.delete(f"/admin/keys/{user.key_id}").status_code == 204

    user.wait_until_refused()
    assert ok(admin.get(f"/admin/keys/{user.key_id}"))["revoked_at"]


def test_a_key_stops_working_when_it_expires(gateway, admin):
    caller = gateway.new_user(expires_at=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    caller.ask("Hello", headers=NO_MEMORY)

    ok(admin.patch(f"/admin/keys/{caller.key_id}", json={"expires_at": "2020-01-01T00:00:00Z"}))

    caller.wait_until_refused()


def test_rotating_a_key_replaces_its_secret_and_keeps_its_memories(gateway, admin):
    old = gateway.new_key()
    old.remember(FACT, subject="ann")

    rotated = ok(admin.post(f"/admin/keys/{old.key_id}/rotate"))

    assert rotated["id"] == old.key_id
    assert Caller(gateway.url, rotated["key"]).contents() == [FACT]
    old.wait_until_refused()


def test_a_key_uses_only_its_models(gateway, provider, protocol):
    caller = gateway.new_user(models=["fast", "mock/l*"])

    allowed = [caller.post("Hi", protocol, model=name, headers=NO_MEMORY) for name in ("fast", "mock/large")]
    refused = caller.post("Hi", protocol, model="priced", headers=NO_MEMORY)

    assert [response.status_code for response in (*allowed, refused)] == [200, 200, 403]
    assert "priced" in error_message(refused, protocol)
    assert len(provider.chat.requests) == 2


def test_a_keys_models_also_bound_embeddings_listing_and_its_choice_of_extractor(gateway, provider):
    caller = gateway.new_user(models=["mock/small"])
    choice = {"long_term_memory": {"enabled": True, "policy": "store_only", "extraction_model_id": "mock/large"}}

    caller.post("My cat is called Miso", headers={"x-conversation-memory-config": json.dumps(choice)})
    caller.drain()

    assert caller.http.post("/v1/embeddings", json={"model": "mock/large", "input": "Hi"}).status_code == 403
    assert "large" not in [request.json["model"] for request in provider.requests]
    assert [model["id"] for model in ok(caller.http.get("/v1/models"))["data"]] == ["mock/small"]


def test_a_deleted_users_id_is_taken_until_their_memories_are_erased(gateway, admin, user):
    user.remember(FACT)

    assert admin.delete(f"/admin/users/{user.id}").status_code == 204

    user.wait_until_refused()
    assert gateway.admin.contents(user_id=user.id) == [FACT]
    assert admin.post("/admin/users", json={"id": user.id}).status_code == 409
    ok(admin.post("/memory/v2/erase", json={"user_id": user.id}))
    ok(admin.post("/admin/users", json={"id": user.id}))
    assert gateway.new_key(user_id=user.id).entries() == []
    user.wait_until_refused()


def test_a_new_team_with_a_deleted_teams_id_inherits_nothing(gateway, admin):
    team = gateway.new_team()
    author = gateway.new_member(team, read_memory=True)
    author.remember(FACT)
    author.post("Hello", model="priced", headers=NO_MEMORY)
    eventually(lambda: ok(admin.get(f"/admin/teams/{team}"))["spent_usd"], "the spend")

    assert admin.delete(f"/admin/teams/{team}").status_code == 204
    gateway.new_team(id=team)

    author.wait_until_refused()
    assert ok(admin.get(f"/admin/teams/{team}/members"))["members"] == []
    newcomer = gateway.new_member(team, role="admin")
    assert (newcomer.entries(), newcomer.search("Lark")) == ([], [])
    assert gateway.new_key(user_id=author.id).contents() == [FACT]
    assert ok(admin.get(f"/admin/teams/{team}"))["spent_usd"] == 0


def test_changes_and_erasures_are_audited_without_memory_text_or_secrets(gateway, admin, user):
    team = gateway.new_team()
    user.remember(FACT)
    changes = [
        ("POST", "/admin/keys", {"user_id": user.id}, user.id),
        ("PATCH", f"/admin/keys/{user.key_id}", {"rpm": 7}, user.key_id),
        ("PUT", f"/admin/teams/{team}/members/{user.id}", {"read_memory": True}, user.id),
        ("DELETE", f"/admin/teams/{team}/members/{user.id}", None, user.id),
        ("PUT", "/memory/v2/settings", gateway.settings(), "settings"),
        ("POST", "/memory/v2/erase", {"user_id": user.id}, user.id),
        ("POST", f"/admin/keys/{user.key_id}/rotate", None, user.key_id),
        ("DELETE", f"/admin/keys/{user.key_id}", None, user.key_id),
    ]

    for method, route, body, named in changes:
        before = ok(admin.get("/admin/audit"))["events"]
        admin.request(method, route, json=body).raise_for_status()
        new = [event for event in ok(admin.get("/admin/audit"))["events"] if event not in before]
        assert named in json.dumps(new), (method, route)
        assert {event["user_id"] for event in new} == {"admin"}
        assert not re.search(r"Lark uses|lg-\w{20}", json.dumps(new))
