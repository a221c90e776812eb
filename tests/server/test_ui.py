"""The dashboard over HTTP: sessions, forms, permissions and what its pages say."""

import json

import pytest

from tests.support.caller import RECALL_ONLY, ok
from tests.support.dashboard import Visitor, found
from tests.support.gateway import PRICED, ROUND_USD, config_for

ADMIN_PAGES = ["/settings/", "/users/", "/users/admin", "/teams/", "/keys/", "/usage/"]
LISTED = r'<a class="text"[^>]*>(.*?)</a>'
PROBLEM = r'role="alert">(.*?)</p>'


@pytest.fixture
def visitor(gateway, user):
    return Visitor(gateway.url, user.key)


@pytest.fixture
def admin(gateway):
    return Visitor(gateway.url, gateway.admin.key)


def test_signing_in_sets_a_fresh_cookie_that_scripts_cannot_read(gateway, user):
    visitor = Visitor(gateway.url)
    before = visitor.http.cookies["loregate_session"]
    assert "not one of this gateway's" in found(PROBLEM, visitor.post("/sign-in", key="wrong").text)[0]
    assert not visitor.signed_in

    response = visitor.post("/sign-in", key=user.key, next="//elsewhere.invalid/ui/")

    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert user.key not in cookie and before not in cookie
    assert gateway.files_holding(visitor.http.cookies["loregate_session"]) == []
    assert response.headers["location"] == "/ui/"
    assert visitor.signed_in


@pytest.mark.parametrize("ending", ["sign-out", "revoke", "rotate", "expire"])
def test_a_session_ends(gateway, user, visitor, ending):
    token, path, api = visitor.http.cookies["loregate_session"], f"/admin/keys/{user.key_id}", gateway.admin.http
    assert visitor.signed_in

    {
        "sign-out": lambda: visitor.post("/sign-out"),
        "revoke": lambda: api.delete(path),
        "rotate": lambda: api.post(f"{path}/rotate"),
        "expire": lambda: api.patch(path, json={"expires_at": "2020-01-01T00:00:00Z"}),
    }[ending]()

    visitor.http.headers["cookie"] = f"loregate_session={token}"
    assert not visitor.signed_in


def test_a_form_needs_its_own_sessions_token(gateway, user, visitor):
    other = Visitor(gateway.url, user.key)
    for token, site in [
        ("", "same-origin"),
        ("é", "same-origin"),
        (other.csrf, "same-origin"),
        (visitor.csrf, "same-site"),
    ]:
        response = visitor.http.post(
            "/memory/", data={"content": "Hi", "csrf": token}, headers={"sec-fetch-site": site}
        )
        assert response.status_code == 403
    assert Visitor(gateway.url).post("/sign-in", key=user.key, csrf="").status_code == 403
    assert user.entries() == []


def test_every_page_has_the_strict_policy(admin):
    for path in ["/sign-in", "/memory/", "/recall/", "/connect/", "/nowhere", *ADMIN_PAGES]:
        response = admin.http.get(path)
        policy = response.headers["content-security-policy"]
        assert response.status_code == (404 if path == "/nowhere" else 200)
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_member_cannot_administer(gateway, user, visitor):
    for path in [*ADMIN_PAGES, f"/keys/{user.key_id}", "/usage/request?id=x"]:
        assert visitor.http.get(path).status_code == 403, path
    for path in ["/settings/", "/users/", "/keys/", f"/keys/{user.key_id}/rotate", "/teams/x/members"]:
        assert visitor.post(path).status_code == 403, path


def test_a_teammate_reads_but_cannot_change(gateway):
    team = gateway.new_team()
    author, reader = gateway.new_member(team), gateway.new_member(team, read_memory=True)
    shared, private = (
        f"/memory/{author.remember(text, private=hidden)['memory_id']}"
        for text, hidden in [("Tea", False), ("Rum", True)]
    )
    visitor = Visitor(gateway.url, reader.key)

    assert "data-opens" not in visitor.page(shared)
    assert visitor.http.get(private).status_code == 404
    for action in ("", "/pin", "/restore", "/delete"):
        assert visitor.post(shared + action, content="Coffee", pinned="true").status_code == 403
    assert sorted(author.contents()) == ["Rum", "Tea"]


@pytest.mark.parametrize("query", ["", "?q=shelf"])
def test_paging_shows_each_memory_once(user, visitor, query):
    texts = [f"Shelf {number} holds box {number}" for number in range(30)]
    ok(user.http.post("/memory/v2/import", content="\n".join(json.dumps({"content": text}) for text in texts)))

    first = visitor.page(f"/memory/{query}")
    second = visitor.page("/memory/" + found(r'rel="next" href="(.*?)"', first)[0])

    assert sorted(found(LISTED, first + second)) == sorted(texts)
    assert 'rel="next"' not in second


def test_a_memory_is_edited_pinned_restored_and_deleted(user, visitor):
    old, new = (f"/memory/{user.remember(text, key='port')['memory_id']}" for text in ("Port 1", "Port 2"))
    assert (found(LISTED, visitor.page(old)), found(LISTED, visitor.page(new))) == (["Port 2"], ["Port 1"])

    visitor.submit(new, content="Port 3", expected_revision=1)
    assert visitor.post(new, content="Port 4", expected_revision=1).status_code == 409
    visitor.submit(f"{new}/pin", pinned="True")
    assert [(each["content"], each["pinned"]) for each in user.entries()] == [("Port 3", True)]
    assert "Port 2" in visitor.page(new)

    visitor.submit(f"{old}/restore")
    visitor.submit(f"{new}/delete")
    assert user.contents() == ["Port 1"]


def test_export_and_erase(user, visitor):
    visitor.submit("/memory/", content="Likes figs")
    assert json.loads(visitor.page("/memory/export"))["content"] == "Likes figs"
    assert visitor.post("/memory/erase", confirmation="no").status_code == 422
    assert user.contents() == ["Likes figs"]

    visitor.submit("/memory/erase", confirmation="erase")

    assert user.contents() == []
    assert f"export ANTHROPIC_BASE_URL={user.url}" in visitor.page("/memory/")


def test_a_failed_save_shows_and_is_retried(provider, user, visitor):
    provider.extraction.always("I would rather not.")
    user.ask("My cat is called Miso")
    user.drain()
    assert "1 save failed" in visitor.page("/memory/")

    provider.extraction.hold()
    visitor.submit("/memory/retry")

    page = visitor.page("/memory/")
    assert "1 turn is waiting" in page and "save failed" not in page


@pytest.mark.parametrize("settings", [{}, {"mode": "tools"}, {"mode": "both"}, {"read": {"enabled": False}}], ids=str)
def test_try_recall_shows_what_a_chat_is_given(gateway, provider, user, visitor, settings):
    gateway.change_settings(**settings)
    user.remember("Project Lark uses staging port 8764")
    user.remember("Answer briefly", pinned=True)
    question = "Which staging port does Lark use?"

    [shown] = found(r'<pre class="block">(.*?)</pre>', visitor.post("/recall/", message=question).text)

    user.ask(question)
    assert provider.chat.last.newest_user_text.removeprefix(question).strip() == shown


def test_an_admin_sets_limits_and_bad_values_are_named(gateway, user, admin):
    admin.submit(f"/users/{user.id}", rpm="60", budget_usd="2.5", budget_period="week")
    admin.submit(f"/keys/{user.key_id}", models="fast, priced", subjects="ignore", expires_at="2999-01-01T10:00")

    stored, key = (ok(gateway.admin.http.get(f"/admin/{path}")) for path in (f"users/{user.id}", f"keys/{user.key_id}"))
    assert (stored["rpm"], stored["budget_usd"], stored["tpm"]) == (60, 2.5, None)
    assert (key["models"], key["expires_at"]) == (["fast", "priced"], "2999-01-01T10:00:00Z")
    assert 'value="fast, priced"' in admin.page(f"/keys/{user.key_id}")
    assert found(PROBLEM, admin.post(f"/users/{user.id}", rpm="many").text)[0].startswith("rpm: ")
    for query in ("before=soon", "status=lost", "offset=-1", "q=%00"):
        assert admin.http.get(f"/memory/?{query}").status_code == 422


def test_usage_adds_up_and_a_request_shows_what_it_recalled(own_gateway, provider):
    gateway = own_gateway(config_for(provider, models=PRICED)).start()
    user = gateway.new_user()
    user.remember("Project Lark uses staging port 8764")
    for count in (1, 2):
        user.post("Which staging port does Lark use?", model="priced", headers=RECALL_ONLY)
        request_id = gateway.rounds(count)[0]["request_id"]
    admin = Visitor(gateway.url, gateway.admin.key)

    for by, label in [("purpose", "Chat"), ("model", "mock/costly"), ("key_id", user.id)]:
        spend, requests, _ = found(r"<title>([^<]*)</title></rect>", admin.page("/usage/", by=by))
        assert label in spend and spend.endswith(f"${2 * ROUND_USD}") and requests.endswith(": 2")
    assert found(LISTED, admin.page("/usage/request", id=request_id)) == ["Project Lark uses staging port 8764"]
