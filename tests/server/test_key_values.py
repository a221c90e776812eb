"""The key-value API, which is apart from memories."""

from tests.support.caller import RECALL_ONLY, ok

ITEMS = "/v1/memory"


def test_an_item_is_created_once_read_and_deleted(gateway):
    team = gateway.new_team()
    user = gateway.new_user(team_id=team)
    item, path = {"key": "notes/lark/端口", "value": "8764", "metadata": {"tags": ["ops"]}}, f"{ITEMS}/notes/lark/端口"

    made = ok(user.http.post(ITEMS, json=item))

    assert (item | {"user_id": user.id, "team_id": team}).items() <= made.items()
    assert {"memory_id", "created_at", "updated_at"} <= made.keys()
    assert user.http.post(ITEMS, json=item | {"value": "9100"}).status_code == 409
    assert ok(user.http.get(path)) == made
    assert ok(user.http.delete(path)) == {"key": item["key"], "deleted": True}
    assert (user.http.get(path).status_code, user.http.delete(path).status_code) == (404, 404)


def test_put_creates_and_then_updates(user):
    made = ok(user.http.put(f"{ITEMS}/port", json={"value": "8764", "metadata": {"by": "Dana"}}))

    changed = ok(user.http.put(f"{ITEMS}/port", json={"value": "9100"}))

    assert changed == made | {"value": "9100", "updated_at": changed["updated_at"]}
    assert ok(user.http.get(ITEMS)) == {"memories": [changed], "total": 1}


def test_items_are_listed_by_a_literal_prefix_in_pages(user):
    for key in ("a_1", "a_2", "a_3", "ab", "A_4", "b%"):
        ok(user.http.post(ITEMS, json={"key": key, "value": "x"}))

    pages = [ok(user.http.get(ITEMS, params={"key_prefix": "a_", "page": n, "page_size": 2})) for n in (1, 2)]

    assert [(len(page["memories"]), page["total"]) for page in pages] == [(2, 3), (1, 3)]
    assert {item["key"] for page in pages for item in page["memories"]} == {"a_1", "a_2", "a_3"}
    assert ok(user.http.get(ITEMS, params={"key_prefix": "%"}))["total"] == 0


def test_each_owner_has_their_own_keys(gateway, user):
    owners = [user, gateway.new_user(), gateway.new_key(), gateway.new_key()]
    for owner in owners:
        ok(owner.http.post(ITEMS, json={"key": "port", "value": owner.key_id}))

    ok(owners.pop().http.delete(f"{ITEMS}/port"))

    for owner in owners:
        assert [item["value"] for item in ok(owner.http.get(ITEMS))["memories"]] == [owner.key_id]
    assert ok(gateway.new_key(user_id=user.id).http.get(f"{ITEMS}/port"))["value"] == user.key_id


def test_an_item_is_never_recalled_and_is_erased_with_its_user(user):
    ok(user.http.post(ITEMS, json={"key": "lark", "value": "Project Lark uses staging port 8764"}))

    assert "8764" not in user.ask("Which staging port does project Lark use?", headers=RECALL_ONLY).text
    assert user.entries() == []
    ok(user.http.post("/memory/v2/erase", json={"user_id": user.id}))
    assert ok(user.http.get(ITEMS))["total"] == 0
