"""Files as other tools and people write them give the same records as clean ones, or a message with the cause."""

import json
from datetime import UTC, datetime

import pytest

from loregate.errors import LoregateError
from loregate.memory.formats import read
from loregate.memory.forms import MOST_CHARACTERS, ImportedEntry

MARCH = datetime(2024, 3, 1, tzinfo=UTC)


def node(parent, role, *parts, at=None, kind="text", **fields):
    message = {"author": {"role": role}, "create_time": at, "content": {"content_type": kind, "parts": parts}}
    return {"parent": parent, "message": message | fields}


def chatgpt(mapping, current="a"):
    return {
        "title": "A chat",
        "id": "c1",
        "create_time": MARCH.timestamp(),
        "mapping": mapping,
        "current_node": current,
    }


def claude(*messages, **fields):
    return {"uuid": "c1", "created_at": MARCH.isoformat(), "chat_messages": messages} | fields


def pretty(value):
    return json.dumps(value, indent=1, ensure_ascii=False)


FACT = "Lives in Zürich"
TABLE = f"content,date\n{FACT},2024-03-01\n"
CLEAN = {
    "jsonl": ("m.jsonl", f'{{"content": "{FACT}", "occurred_at": "2024-03-01T00:00Z"}}\n'),
    "list": ("m.md", f"- 2024-03-01: {FACT}\n"),
    "csv": ("m.csv", TABLE),
    "mem0": ("m.json", pretty({"results": [{"id": "1", "memory": FACT, "created_at": MARCH.isoformat()}]})),
    "chatgpt": ("conversations.json", pretty([chatgpt({"a": node(None, "user", FACT)})])),
    "claude": ("conversations.json", pretty([claude({"sender": "human", "text": FACT})])),
}
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n \n").encode(),
    "no last newline": lambda text: text.strip().encode(),
}


@pytest.fixture
def entries(tmp_path):
    """Each record as the importer checks it, or its error's message."""

    def entries(name, content, *arguments, **options):
        path = tmp_path / name
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [checked(given) for _, given in read(path, *arguments, **options).records]

    def checked(given):
        if isinstance(given, LoregateError):
            return given.message
        return ImportedEntry.model_validate(json.loads(given) if isinstance(given, bytes) else given)

    return entries


def dated(entries):
    return [(entry.content, entry.occurred_at) for entry in entries]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("format", CLEAN)
def test_a_format_is_told_and_read_however_it_was_saved(entries, tmp_path, format, saved):
    name, text = CLEAN[format]

    assert dated(entries(name, SAVED[saved](text))) == [(FACT, MARCH)]
    reading = read(tmp_path / name)
    assert (reading.format, reading.conversations) == (format, format in ("chatgpt", "claude"))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("format", CLEAN)
def test_another_encoding_is_named_as_the_cause(entries, format, encoding):
    name, text = CLEAN[format]
    with pytest.raises(LoregateError, match="not UTF-8"):
        entries(name, text.encode(encoding))


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", ",,\n") + ",,,\n",
        TABLE.replace("content,date", " Memory , Occurred At"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Memory\n\n" + TABLE,
        f"```csv\n{TABLE}```\n",
        TABLE + "content,date\n",
        *(TABLE.replace("2024-03-01", date) for date in ("1.3.2024", "2024/03/01", '"March 1st, 2024"', "1-Mar-2024")),
        TABLE.replace("2024-03-01", "2024/3/1 12:00 AM"),
    ],
)
def test_a_table_from_a_spreadsheet(entries, text):
    assert dated(entries("m.csv", text)) == [(FACT, MARCH)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,01/02/2024,", "day or the month first"),
        ("a,45352,", "YYYY-MM-DD"),
        ("a,2024-02-30,", "YYYY-MM-DD"),
        ("a,,perhaps", "private: expected true or false"),
        ("a,,,b", "no column name"),
    ],
)
def test_a_bad_row_fails_alone(entries, row, cause):
    bad, good = entries("m.csv", f'content,date,private\n{row}\n"two\nlines, one cell",,TRUE\n')

    assert cause in bad
    assert (good.content, good.private) == ("two\nlines, one cell", True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.csv", "content,privat\na,true\n", '"privat" is not known'),
        ("m.csv", "content,text\na,b\n", "Two columns"),
        ("m.csv", "a,b\n", "header row"),
        ("m.csv", 'content\n"open\nnext\n', "Line 2 is not valid CSV"),
        ("m.json", CLEAN["chatgpt"][1][:-20], "cut short"),
        ("m.json", "", "not valid JSON"),
        ("m.json", '[{"name": "x"}]', "--format"),
        ("m.json", '{"results": 3}', "JSON list"),
        ("memories", "a\n", "--format"),
        ("export.zip", "PK", "unpack"),
        ("m.json", [claude(account={"uuid": "a"}), claude(account={"uuid": "b"})], "several people"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(entries, name, text, cause):
    with pytest.raises(LoregateError, match=cause):
        entries(name, text)


def test_a_list_loses_its_layout_and_nothing_else(entries):
    text = "# Me\n---\n1. [2024-03-01] - One\n* [x] Two\n  goes on\n"
    text += "[unknown] - Three\n2024-03-01 is the deadline\n-5 is cold"

    assert dated(entries("memories", text, "list")) == [
        ("One", MARCH),
        *((content, None) for content in ("Two goes on", "Three", "2024-03-01 is the deadline", "-5 is cold")),
    ]


@pytest.mark.parametrize("wrap", [list, lambda items: {"count": 3, "results": items}], ids=["bare", "wrapped"])
def test_mem0_keeps_people_apart(entries, wrap):
    given = wrap([{"memory": "a", "user_id": "u1"}, {"memory": "b", "user_id": 2}, {"memory": "c", "agent_id": "x"}])

    assert [(e.user_id, e.subject) for e in entries("m.json", given)] == [("u1", None), ("2", None), (None, "agent:x")]
    assert [e.subject for e in entries("m.json", given, people="subjects")] == ["u1", "2", "agent:x"]
    with pytest.raises(LoregateError, match="2 users"):
        entries("m.json", given, people="me")
    [mine] = entries("m.json", wrap([{"memory": "a", "user_id": "u1"}]), people="me")
    assert (mine.user_id, mine.subject, mine.private) == (None, None, True)


@pytest.mark.parametrize("current", ["h", None])
def test_chatgpt_gives_what_was_shown_on_the_current_branch(entries, current):
    start = MARCH.timestamp()
    mapping = {
        "h": node("g", "assistant", "Sunny\ue200cite\ue202turn0search1\ue201", at=start + 60),
        "root": {"message": None, "parent": None},
        "a": node("root", "system", "Be brief"),
        "b": node("a", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
        "edited": node("b", "user", "Wether?", at=start - 9),
        "d": node("b", "user", {"asset_pointer": "file"}, "Weather?", at=start, kind="multimodal_text"),
        "e": node("d", "assistant", "search()", recipient="web"),
        "f": node("e", "tool", "results"),
        "g": node("f", "assistant", "Hmm", kind="thoughts"),
    }

    turns = entries("conversations.json", [chatgpt(mapping, current)])

    assert dated(turns) == [("Weather?", MARCH), ("Sunny", MARCH.replace(minute=1))]
    assert [turn.speaker for turn in turns] == ["user", "assistant"]
    assert {(turn.conversation, turn.private) for turn in turns} == {("chatgpt:c1", True)}


def test_claude_gives_answers_without_thinking_and_a_bad_conversation_fails_alone(entries):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "tool_use"}, {"type": "text", "text": "Yes"}]
    good = claude({"sender": "assistant", "text": "Hmm Yes", "content": blocks})

    bad, turn = entries("conversations.json", [claude({"sender": "Human", "text": "a"}), good])

    assert "Conversation 1" in bad and "sender" in bad
    assert (turn.speaker, turn.content) == ("assistant", "Yes")


@pytest.mark.parametrize("half", ["\ud83d", "\ude00"])
def test_half_of_an_emoji_does_not_stop_an_export(entries, half):
    turns = entries(
        "c.json", [claude({"sender": "human", "text": f"Cut {half} here"}, {"sender": "human", "text": "b"})]
    )

    assert [turn.content for turn in turns] == ["Cut \ufffd here", "b"]


def test_whole_emoji_and_backslashes_survive_wherever_a_read_ends(entries):
    text = "😀" * 7000 + r"\ud83d"

    assert [turn.content for turn in entries("c.json", [claude(*[{"sender": "human", "text": text}] * 3)])] == [
        text
    ] * 3


@pytest.mark.parametrize("joint", [" ", ""])
def test_a_long_message_is_split_in_order(entries, joint):
    text = joint.join(f"語{number}" for number in range(MOST_CHARACTERS))

    pieces = entries("conversations.json", [claude({"sender": "human", "text": text})])

    assert joint.join(piece.content for piece in pieces) == text
    assert [piece.occurred_at for piece in pieces] == sorted({piece.occurred_at for piece in pieces})


def test_a_large_export_is_read_as_it_is_needed(tmp_path):
    path = tmp_path / "conversations.json"
    size = path.write_text(json.dumps([claude({"sender": "human", "text": "word " * 200})] * 1000))
    reading = read(path)

    next(reading.records)
    assert 0 < reading.position() < size / 4
    assert len(list(reading.records)) == 999
    assert reading.position() == size
