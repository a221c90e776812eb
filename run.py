#!/usr/bin/env python3
"""Set up `.venv` when it is missing or out of date, then run loregate or its tests from this checkout.

python3 run.py serve --memory    any `loregate` command
python3 run.py test              the tests, but for the slow ones; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(target: str) -> None:
    pins = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()).hexdigest()
    stamp = VENV / f"installed{target}"
    if stamp.exists() and stamp.read_text() == pins:
        return
    print(f"Installing loregate and its dependencies into {VENV} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", target]
    if subprocess.run(pip, cwd=ROOT).returncode:
        sys.exit("The installation failed: see pip's messages above.")
    stamp.write_text(pins)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what meets an older Python
        sys.exit("loregate needs Python 3.11 or newer.")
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
