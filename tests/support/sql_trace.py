"""Run this file in place of `-m loregate` to have each SQL statement written to stderr, after "SQL> "."""

import runpy
import sqlite3
import sys

from sqlalchemy import Engine, event


def report(statement):
    sys.stderr.write(f"SQL> {statement.split()[0].upper()}\n")


def trace(driver, _):
    if isinstance(driver, sqlite3.Connection):
        return driver.set_trace_callback(report)

    class Traced(driver.cursor_factory):
        def execute(self, statement, *arguments, **options):
            report(statement)
            return super().execute(statement, *arguments, **options)

    driver.cursor_factory = Traced
    return None


if __name__ == "__main__":
    event.listen(Engine, "connect", trace)
    runpy.run_module("loregate", run_name="__main__")
