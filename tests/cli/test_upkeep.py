"""`db`, `doctor`, finding the installation, and the command as a process."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from tests.support.replies import Failure
from tests.support.waiting import eventually


def statuses(result):
    return {finding["check"]: finding["status"] for finding in json.loads(result.stdout)}


@pytest.fixture
def configured(idle, provider, tmp_path):
    idle.config = tmp_path / "loregate.toml"
    idle.config.write_text(f'[providers.mock]\nbase_url = "{provider.config()["base_url"]}"\n')
    return idle


@pytest.mark.parametrize("words", [["keys", "create"], ["memory", "list"], ["db", "upgrade"], ["doctor"]])
def test_a_mistyped_data_directory_makes_no_installation(idle, tmp_path, words):
    idle.data_dir = tmp_path / "daat"
    result = idle.run(*words)

    assert result.exit_code == 1 and f"no loregate database at {idle.data_dir}" in result.output
    assert not idle.data_dir.exists()


def test_a_newer_schema_is_left_alone_but_can_be_backed_up(idle, tmp_path):
    upgraded = idle.json("db", "upgrade")
    assert upgraded["from"] == upgraded["to"]
    with closing(sqlite3.connect(idle.data_dir / "loregate.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")

    assert "9999" in idle.fails("users", "list")
    assert "9999" in idle.fails("db", "upgrade")
    assert idle.json("db", "backup", tmp_path / "copy.db")["bytes"] > 0


def test_a_backup_during_writes_is_a_working_installation(sqlite_only, live, user, tmp_path):
    written, stop = [], threading.Event()

    def write():
        while not stop.is_set():
            written.append(user.remember(f"Crate {len(written)} is in the loft")["content"])

    writer = threading.Thread(target=write)
    writer.start()
    try:
        before = eventually(lambda: list(written), "a first write")
        live.ok("db", "backup", tmp_path / "loregate.db")
    finally:
        stop.set()
        writer.join()

    assert [file.stat().st_mode & 0o077 for file in tmp_path.iterdir()] == [0]
    live.data_dir = tmp_path
    copied = live.contents("--user", user.id, "--limit", "10000")
    assert len(copied) >= len(before) and copied == sorted(written[: len(copied)])


def test_a_backup_refuses_what_it_cannot_do(idle, tmp_path):
    (kept := tmp_path / "kept").write_text("kept")
    elsewhere = {"LOREGATE_DATABASE_URL": "postgresql:///loregate"}

    assert "othing was changed" in idle.fails("db", "backup", kept, answer="n\n")
    assert kept.read_text() == "kept"
    assert "database itself" in idle.fails("db", "backup", idle.data_dir / "loregate.db", "--yes")
    assert "no folder" in idle.fails("db", "backup", tmp_path / "absent" / "copy.db")
    assert "pg_dump" in idle.fails("db", "backup", tmp_path / "copy.db", env=elsewhere)


def test_doctor_passes_a_sound_installation_and_names_each_part_that_is_not(configured, provider, tmp_path):
    sound = configured.run("doctor", "--json")
    assert sound.exit_code == 0
    assert statuses(sound) == dict.fromkeys(("configuration", "database", "embedder", "provider mock"), "ok")

    provider.models.always(Failure(401))
    broken = configured.run("doctor", "--json", env={"LOREGATE_MEMORY__EMBEDDING_MODEL": str(tmp_path)})
    assert broken.exit_code == 1
    assert statuses(broken) == statuses(sound) | {"embedder": "failed", "provider mock": "failed"}


def test_doctor_finds_a_damaged_database(configured):
    with (configured.data_dir / "loregate.db").open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)

    assert statuses(configured.run("doctor", "--json"))["database"] == "failed"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('port = 4001\r\nhost = "::1"\r\n'.encode("utf-8-sig"), None),
        ("port = 4001\n".encode("utf-16"), "Save it as UTF-8"),
        ("port = 4001\n# café\n".encode("cp1252"), "line 2 is not UTF-8"),
        (b'data_dir = "C:\\Users\\me"\n', "backslash"),
        (b"[memory]\nrecal_tokens = 5\n", "memory.recal_tokens: unknown field"),
    ],
)
def test_a_configuration_file_is_read_or_its_fault_is_named(idle, tmp_path, saved, cause):
    idle.config = tmp_path / "loregate.toml"
    idle.config.write_bytes(saved)

    assert cause in idle.fails("users", "list") if cause else "admin" in idle.ok("users", "list")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "loregate", "memory", "import", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env={})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert "--dry-run" in result.stdout and "typer" in imported
    assert imported & {"pydantic_settings", "sqlalchemy", "rich", "numpy", "asyncio", "structlog"} == set()


def test_a_process_prints_only_its_result_on_standard_output(idle):
    command = [sys.executable, "-m", "loregate", "keys", "create", "--data-dir", idle.data_dir]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env={})

    assert result.stdout.startswith("lg-") and len(result.stdout.split()) == 1
    assert idle.json("keys", "list")[0]["hint"].endswith(result.stdout.strip()[-4:])
