#!/usr/bin/env python3
"""Set up `.venv` when it is missing or out of date, then run loregate or its tests from this checkout.

python3 run.py serve --memory    any `loregate` command
python3 run.py test              the tests, but for the slow ones; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION = (ROOT / ".python-version").read_text().strip()


def run(*command: object) -> None:
    if subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit("The installation failed: see the messages above.")


def create_venv() -> None:
    """With the Python of `.python-version`. If that is not this one, uv finds it or else downloads it."""
    if sys.version.startswith(f"{VERSION}."):
        venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
        return
    print(f"loregate runs on Python {VERSION}; getting it with uv ...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        python = Path(folder) / PYTHON.relative_to(VENV)
        run(python, "-m", "pip", "install", "--quiet", "uv")
        run(python, "-m", "uv", "run", "--no-project", "--python", VERSION, "python", "-m", "venv", "--clear", VENV)


def venv_fits() -> bool:
    return PYTHON.exists() and subprocess.check_output([PYTHON, "-V"], text=True).startswith(f"Python {VERSION}.")


def install(target: str) -> None:
    files = ("pyproject.toml", "constraints.txt", ".python-version")
    pins = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in files)).hexdigest()
    stamp = VENV / f"installed{target}"
    if stamp.exists() and stamp.read_text() == pins:
        return
    print(f"Installing loregate and its dependencies into {VENV} ...", file=sys.stderr)
    if not venv_fits():
        create_venv()
    run(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", target)
    stamp.write_text(pins)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["test"]:
        install(".[dev]")
        os.chdir(ROOT)
        command = ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "-m", "not slow"]
        command += arguments[1:]
    else:
        install(".")
        command = ["loregate", *arguments]
    os.execv(PYTHON, [str(PYTHON), "-m", *command])


if __name__ == "__main__":
    main(sys.argv[1:])
