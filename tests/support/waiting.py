"""Waiting for something that another process does."""

import time
from collections.abc import Callable

# Only a guard against hanging: no test passes or fails by being fast.
PATIENCE_S = 30.0


def eventually[T](probe: Callable[[], T], what: str, timeout_s: float = PATIENCE_S) -> T:
    """Return the probe's first truthy result."""
    started = time.monotonic()
    while not (result := probe()):
        if (waited := time.monotonic() - started) > timeout_s:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(min(0.01 + waited / 10, 0.1))  # probing takes the processor from what is waited for
    return result
