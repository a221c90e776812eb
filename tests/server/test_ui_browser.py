"""The dashboard in headless Chromium."""

import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from loregate.access.settings import DEFAULT_GUIDANCE
from tests.support.caller import Caller, ok

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


# Not for the session: Playwright keeps an event loop running, and other tests start their own.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())


@pytest.fixture
def page(browser, gateway):
    with browser.new_context(base_url=gateway.url) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
        assert faults == []


def sign_in(page, key, path):
    page.goto(path)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.wait_for_url(path)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_an_admin_drafts_discards_and_saves_settings(gateway, user, page):
    gateway.change_settings(capture_instructions="Only ports.")
    sign_in(page, gateway.admin.key, "/ui/settings/")
    guidance, saving = (
        page.get_by_label("What should memory remember?"),
        page.get_by_role("group", name="Save memories"),
    )

    press(page, "Reset to default")
    expect(guidance).to_have_value(DEFAULT_GUIDANCE)
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    assert gateway.settings()["capture_instructions"] == "Only ports."
    press(page, "Discard changes")
    expect(guidance).to_have_value("Only ports.")

    guidance.fill("Ports\nand hosts.")
    saving.get_by_label("Selected users").check()
    page.get_by_role("switch", name="Use saved memories").uncheck()
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("select at least one user")
    saving.get_by_label(user.id).check()
    press(page, "Save changes")
    expect(page.get_by_role("status")).to_have_text("Changes saved.")

    stored = gateway.settings()
    assert (stored["everyone"], stored["user_ids"], stored["read"]["enabled"]) == (False, [user.id], False)
    assert stored["capture_instructions"] == "Ports\nand hosts."


def test_an_admin_makes_a_team_a_member_and_a_key(gateway, user, page):
    team, dialog = f"team-{uuid.uuid4().hex[:8]}", page.get_by_role("dialog")
    sign_in(page, gateway.admin.key, "/ui/teams/")

    press(page, "Add team")
    dialog.get_by_label("Id").fill(team)
    press(dialog, "Add")
    page.wait_for_url(f"/ui/teams/{team}")
    press(page, "Add member")
    dialog.get_by_label("User id").fill(user.id)
    dialog.get_by_label("Reads team memory").check()
    press(dialog, "Add")
    expect(page.get_by_role("status")).to_have_text("Changes saved.")
    page.goto(f"/ui/keys/?team={team}")
    press(page, "Create key")
    dialog.get_by_label("User id").fill(user.id)
    press(dialog, "Create")

    made = Caller(gateway.url, page.locator("pre").inner_text())
    assert ok(made.http.get("/memory/v2/status"))["team_ids"] == [team]
    page.goto(f"/ui/teams/{team}")
    press(page, "Remove")
    expect(page.get_by_role("status")).to_contain_text("Removed")
    assert ok(made.http.get("/memory/v2/status"))["team_ids"] == []


def test_a_member_on_a_phone_sees_their_own_with_markup_as_text(gateway, user, page):
    markup = '</textarea><b id="made">bold</b><script>document.title = "ran"</script> & "' + "wide" * 40
    user.remember(markup, title='"><i id="made">', evidence=markup, subject='"><i id="made">')
    gateway.new_user().remember("Someone else's")
    gateway.change_settings(enabled=False)
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, user.key, "/ui/memory/")

    expect(page.locator(".memory .text")).to_have_text([markup])
    expect(page.locator(".state b")).to_have_text(["Saving is off", "Recall is on"])
    expect(page.locator("aside nav a")).to_have_text(["Memories", "Try recall", "Connect"])
    expect(page.locator("#made")).to_have_count(0)
    assert page.locator("html").evaluate("root => root.scrollWidth") == 375

    page.locator(".memory .text").press("Enter")
    page.wait_for_url("/ui/memory/mem_*")
    press(page, "Edit")
    expect(page.locator("textarea")).to_have_value(markup)
    expect(page.locator("#made")).to_have_count(0)
