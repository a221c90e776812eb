"""Run this file in place of `-m loregate` to have each SQLite statement written to stderr, after "SQL> "."""

import runpy
import sys

from sqlalchemy import Engine, event


def report(statement):
    sys.stderr.write(f"SQL> {statement.split()[0].upper()}\n")


if __name__ == "__main__":
    event.listen(Engine, "connect", lambda driver, _: driver.set_trace_callback(report))
    runpy.run_module("loregate", run_name="__main__")
