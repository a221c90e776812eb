"""Import, and its round trip with export."""

import codecs
import json
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.caller import Caller, ok
from tests.support.gateway import config_for
from tests.support.replies import Fact
from tests.support.waiting import eventually

IMPORT = "/memory/v2/import"
ENTRIES = "/memory/v2/entries"
OWNERSHIP = ("user_id", "actor", "actor_name")


def jsonl(lines: list[dict]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def send(caller: Caller, lines: list[dict] | bytes, **query: object) -> dict:
    return ok(caller.http.post(IMPORT, content=jsonl(lines) if isinstance(lines, list) else lines, params=query))


def counts(report: dict) -> tuple[int, int, int]:
    return report["imported"], report["duplicates"], report["failed"]


def test_an_import_is_searchable_by_meaning_when_it_answers(user: Caller) -> None:
    report = send(user, [{"content": "I keep a beagle called Biscuit"}, {"content": "Invoices go out on Fridays"}])
    assert (counts(report), report["without_vector"]) == ((2, 0, 0), 0)
    assert user.search("dog")[0]["content"] == "I keep a beagle called Biscuit"
    assert counts(send(user, user.export())) == (0, 2, 0)


def turns(conversation: str, *said: str) -> list[dict]:
    return [{"conversation": conversation, "speaker": "Ann", "content": words} for words in said]


def numbered(count: int, first: int = 0) -> list[dict]:
    return turns("long", *(f"Item {number}" for number in range(first, first + count)))


def comparable(export: list[dict], *ignored: str) -> list[dict]:
    """With each id as the place of its line."""
    places = {line["memory_id"]: place for place, line in enumerate(export)} | {None: None}
    return [
        {name: value for name, value in line.items() if name not in ignored}
        | {name: places[line[name]] for name in ("memory_id", "superseded_by")}
        for line in export
    ]


def test_bad_lines_are_reported_by_number_and_cause_and_the_rest_are_kept(user):
    bad = {
        b'{"content": "cut': "not valid JSON",
        b'{"content": "caf\xe9"}': "UTF-8",
        b'{"content": "\\ud800"}': "not valid JSON",
        b"[" * 5000: "not valid JSON",
        b'["content"]': "one JSON object",
        b'{"content": " "}': "content: must not be blank",
        b'{"content": "x", "privat": true}': "privat: unknown field",
        b'{"content": "x", "occurred_at": "soon"}': "occurred_at",
        b'{"content": "x", "superseded_by": "y"}': "status",
        b'{"content": "x", "speaker": "assistant", "pinned": true}': "cannot be pinned",
        b'{"content": "x", "versions": [{"revision": 1, "content": "y", "updated_at": "2024-01-01"}]}': "versions",
        b'{"content": "' + b"x" * 5_000_000 + b'"}': "longer than 4 MB",
    }
    last = '{"content": "Last\u2028line"}'.encode()

    report = send(user, b"\r\n".join([codecs.BOM_UTF8 + b'{"content": "First"}', b"", *bad, b" ", last]))

    assert counts(report) == (2, 0, len(bad))
    assert [error["line"] for error in report["errors"]] == list(range(3, 3 + len(bad)))
    for error, cause in zip(report["errors"], bad.values(), strict=True):
        assert cause in error["message"]
    assert [line["content"] for line in user.export()] == ["First", "Last\u2028line"]


def test_an_import_needs_a_key(gateway):
    assert gateway.http.post(IMPORT, content=jsonl(numbered(1))).status_code == 401


def test_a_repeated_turn_is_kept_each_time_in_order_and_parallel_imports_add_nothing(user):
    said = [*turns("a", "Yes", "Shall we?", "Yes"), *numbered(300), *turns("b", "Yes"), *turns("a", "Yes")]
    fact = {"content": "Ann agrees", "conversation": "a"}

    with ThreadPoolExecutor(3) as threads:
        reports = list(threads.map(lambda _: counts(send(user, [*said, fact, fact])), range(3)))

    assert [sum(column) for column in zip(*reports, strict=True)] == [306, 3 * 307 - 306, 0]
    expected = [(line["conversation"], line["content"], "speaker" in line) for line in (*said, fact)]
    assert [(line["conversation"], line["content"], line["verbatim"]) for line in user.export()] == expected


def test_a_mended_file_adds_only_the_mended_line(user):
    lines = turns("a", "Yes", "", "Yes")
    assert counts(send(user, lines)) == (2, 0, 1)
    lines[1]["content"] = "Really?"
    assert counts(send(user, lines)) == (1, 2, 0)


def test_a_known_fact_is_a_duplicate_and_a_keyed_one_replaces_the_old_once(user):
    user.remember("My cat is Miso")
    user.remember("I live in Porto", key="home")
    lines = [
        {"content": "my cat is Miso."},
        *({"content": f"I live in {x}", "key": "home"} for x in ("Porto", "Ghent")),
    ]

    assert [counts(send(user, lines)) for _ in range(2)] == [(1, 2, 0), (0, 3, 0)]
    assert user.contents() == ["I live in Ghent", "My cat is Miso"]


def test_a_dry_run_counts_and_stores_nothing(user):
    user.remember("Known")
    assert counts(send(user, [{"content": text} for text in ("Known", "New", "New", "")], dry_run=True)) == (1, 2, 1)
    assert user.contents() == ["Known"]


def test_secrets_are_removed_from_a_line_and_from_its_past(gateway, user):
    secret = f"FAKE{uuid.uuid4().hex}"
    text, day = f"DB is postgres://app:{secret}@db.example/prod", "2024-01-01"
    versions, sources = [{"revision": 1, "content": text, "updated_at": day}], [{"quote": text, "said_at": day}]

    send(user, [{"content": text, "evidence": text, "revision": 2, "versions": versions, "sources": sources}])

    assert gateway.files_holding("db.example/prod")
    assert gateway.files_holding(secret) == []


def test_an_export_comes_back_whole_in_an_empty_space(gateway, provider, user):
    provider.extracts(Fact("The user's cat is called Miso", quote="My cat is called Miso"))
    user.ask("My cat is called Miso")
    user.drain()
    user.remember("I live in Porto", key="home", occurred_at="2024-01-05")
    ghent = user.remember("I live in Gent", key="home", occurred_at="2024-06-05", title="Home", kind="fact")
    ok(user.http.put(f"{ENTRIES}/{ghent['memory_id']}", json={"content": "I live in Ghent"}))
    user.remember("Answer briefly", pinned=True, private=True, expires_at="2999-01-01")
    user.remember("Prefers email", subject="ann")
    send(user, [*turns("a", "Yes", "Yes"), {"content": "Let go", "status": "forgotten"}])
    export, other = user.export(), gateway.new_user()

    assert counts(send(other, export)) == (8, 0, 0)

    assert comparable(other.export(), *OWNERSHIP) == comparable(export, *OWNERSHIP)
    assert other.search("Where do I live?", as_of="2024-03-01")[0]["content"] == "I live in Porto"
    assert counts(send(other, export)) == counts(send(user, other.export())) == (0, 8, 0)


def test_nobody_but_an_admin_writes_as_another_or_into_a_strange_team(gateway):
    team, strange = gateway.new_team(), gateway.new_team()
    ann, bob = (gateway.new_member(team, read_memory=True) for _ in range(2))
    bobs = bob.remember("Atlas runs in Dublin")
    ann.remember("Atlas uses Postgres")
    export = ann.export()
    ok(ann.http.post("/memory/v2/erase", json={"user_id": ann.id}))
    others = [{"user_id": bob.id}, {"key_id": "key_1"}, {"team_id": strange}]
    pointing = {"content": "Planted", "status": "superseded", "superseded_by": bobs["memory_id"]}

    report = send(ann, [*export, *({"content": "Forged"} | fields for fields in others), pointing])

    assert (counts(report), [error["line"] for error in report["errors"]]) == ((2, 0, 4), [1, 3, 4, 5])
    assert bob.id in report["errors"][0]["message"]
    assert {(each["content"], each["user_id"]) for each in bob.entries()} == {
        ("Atlas runs in Dublin", bob.id),
        ("Atlas uses Postgres", ann.id),
    }
    assert ok(bob.http.get(f"{ENTRIES}/{bobs['memory_id']}/history"))["replaced"] == []


def test_an_admins_export_fills_a_new_installation_and_passes_its_hooks(gateway, provider, own_gateway):
    team = gateway.new_team(name="Platform")
    ann, bob, service = gateway.new_member(team, "Ann"), gateway.new_member(team), gateway.new_key(team_id=team)
    for number, caller in enumerate((ann, bob, service)):
        caller.remember(f"Atlas has {number} replicas")
    response = gateway.admin.http.get("/memory/v2/export", params={"team_id": team})
    guardrail = f"{Path(__file__).parents[2]}/examples/guardrail.py:Guardrail"
    fresh = own_gateway(config_for(provider, hooks=[guardrail])).start()

    report = send(fresh.admin, response.content + jsonl([{"content": "The merger is CONFIDENTIAL"}]))

    assert (counts(report), report["errors"][0]["line"]) == ((3, 0, 1), 4)
    assert comparable(fresh.admin.export()) == comparable(list(map(json.loads, response.content.splitlines())))
    assert fresh.new_key(user_id=ann.id).contents() == ["Atlas has 0 replicas"]


def interrupted(user: Caller, interruption):
    """An upload that waits, once some of it is stored, for something else to happen."""

    def body() -> Iterator[bytes]:
        yield jsonl(numbered(128))
        eventually(user.entries, "the first batch")
        interruption()
        yield jsonl(numbered(2, first=128))

    return user.http.post(IMPORT, content=body())


def test_a_key_revoked_during_an_import_stops_it_and_the_error_says_how_far_it_came(gateway, user):
    response = interrupted(user, lambda: gateway.admin.http.delete(f"/admin/keys/{user.key_id}").raise_for_status())

    assert response.status_code == 401
    assert "after line 128, with 128 imported" in response.json()["error"]["message"]
    assert counts(send(gateway.new_key(user_id=user.id), numbered(130))) == (2, 128, 0)


def test_an_import_stores_nothing_after_an_erasure(user):
    response = interrupted(user, lambda: ok(user.http.post("/memory/v2/erase", json={"user_id": user.id})))

    assert (counts(ok(response)), user.export()) == ((128, 0, 2), [])
