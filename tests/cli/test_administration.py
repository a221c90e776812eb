"""`keys`, `users`, `teams` and `settings`."""

import uuid

import pytest

from tests.support.caller import Caller, ok
from tests.support.waiting import eventually


def test_a_lost_admin_key_is_replaced_without_a_key_and_the_gateway_follows(live, gateway):
    made = live.json("keys", "create", "--admin", "--user", "admin", "--rpm", "500")
    admin = Caller(gateway.url, made.pop("key"))

    assert ok(admin.http.get(f"/admin/keys/{made['id']}")) == made
    event = ok(admin.http.get("/admin/audit", params={"limit": 1}))["events"][0]
    assert (event["key_id"], event["action"], event["target"]) == ("cli", "key.create", made["id"])

    live.ok("keys", "revoke", made["id"], answer="y\n")
    admin.wait_until_refused()


def test_a_rotated_key_stops_working_in_a_gateway_that_had_cached_it(live, gateway, user):
    user.ask("Hello")
    secret = live.ok("keys", "rotate", user.key_id, "--yes").strip()

    user.wait_until_refused()
    assert ok(Caller(gateway.url, secret).http.get("/memory/v2/status"))["user_id"] == user.id


@pytest.mark.parametrize("answer", ["n\n", ""], ids=["refused", "no terminal"])
def test_nothing_is_destroyed_without_a_yes(live, user, answer):
    memory_id = user.remember("The kiln is in the shed")["memory_id"]
    for words in (
        ["keys", "revoke", user.key_id],
        ["keys", "rotate", user.key_id],
        ["users", "delete", user.id],
        ["memory", "delete", memory_id, "--user", user.id],
        ["memory", "erase", "--user", user.id],
    ):
        assert "othing was changed" in live.fails(*words, answer=answer)

    assert user.contents() == ["The kiln is in the shed"]


def test_users_teams_and_members(live, gateway):
    user, team = f"user-{uuid.uuid4().hex}", f"team-{uuid.uuid4().hex}"
    live.ok("users", "create", user, "--name", "[bold]Ops", "--rpm", "5", "--budget-usd", "0")
    live.ok("teams", "create", team)
    live.ok("teams", "set-member", team, user, "--read-memory")
    changed = live.json("users", "update", user, "--tpm", "9000", "--clear", "rpm")

    assert changed == ok(gateway.admin.http.get(f"/admin/users/{user}"))
    assert (changed["rpm"], changed["tpm"], changed["budget_usd"]) == (None, 9000, 0)
    (row,) = (line for line in live.ok("users", "list").splitlines() if line.startswith(user))
    assert "[bold]Ops" in row and "9,000 tpm, $0.00 in all" in row
    assert live.json("teams", "members", team) == [
        {"user_id": user, "team_id": team, "role": "member", "read_memory": True}
    ]

    live.ok("teams", "remove-member", team, user, "--yes")
    assert live.json("teams", "members", team) == []
    live.ok("teams", "delete", team, "--yes")
    assert gateway.admin.http.get(f"/admin/teams/{team}").status_code == 404


def test_settings_change_one_at_a_time_and_reach_the_gateway(live, gateway, user, provider):
    gateway.change_settings()
    before = gateway.settings()
    user.remember("Project Lark uses staging port 8764")

    def recalls():
        user.ask("Which staging port does project Lark use?")
        return "8764" in provider.chat.last.text

    assert recalls()
    shown = live.json("settings", "set", "--recall-for", "admin")

    assert shown == before | {"read": {"enabled": True, "everyone": False, "user_ids": ["admin"]}}
    assert shown == gateway.settings() == live.json("settings", "show")
    eventually(lambda: not recalls(), "recall to stop")


def test_revoking_the_last_admin_key_says_how_to_make_another(idle):
    (key,) = (key for key in idle.json("keys", "list") if key["admin"])
    idle.ok("memory", "export", "--all")

    assert "keys create --admin" in idle.run("keys", "revoke", key["id"], "--yes").stderr
    assert "revoked" in next(line for line in idle.ok("keys", "list").splitlines() if key["id"] in line)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["users", "create", "two words"], 2, "id: "),
        (["users", "create", "admin"], 1, "exists already"),
        (["keys", "create", "--user", "nobody"], 1, 'no user "nobody"'),
        (["keys", "create", "--expires-at", "soon"], 2, "expires_at: "),
        (["users", "update", "admin", "--clear", "rmp"], 2, "rmp: unknown field"),
        (["settings", "set", "--save-for", "nobody"], 1, 'no user "nobody"'),
        (["settings", "set"], 2, "name a setting"),
        (["memory", "list", "--user", "nobody"], 1, 'no user "nobody"'),
        (["memory", "erase", "--user", "nobody", "--yes"], 1, 'no user "nobody"'),
        (["memory", "erase", "--subject", "", "--yes"], 2, "blank"),
        (["memory", "erase", "--user", "", "--yes"], 2, "user_id: "),
    ],
)
def test_a_mistake_is_named(live, words, status, cause):
    assert cause in live.fails(*words, status=status)
