"""Run this file in place of `-m loregate` to have each SQL statement written to stderr, after "SQL> "."""

import runpy
import sys

from sqlalchemy import Engine, event


def report(connection, cursor, statement, *_):
    sys.stderr.write(f"SQL> {statement.split()[0].upper()}\n")


if __name__ == "__main__":
    event.listen(Engine, "before_cursor_execute", report)
    runpy.run_module("loregate", run_name="__main__")
