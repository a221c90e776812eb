"""Import, and its round trip with export."""

import json

from tests.support.caller import Caller, ok

IMPORT = "/memory/v2/import"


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
