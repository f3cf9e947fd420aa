"""Waits for events. Nothing here is judged by its speed."""

import time
from collections.abc import Callable

# What takes this many seconds counts as never happening.
PATIENCE = 90


def wait_until(happened: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.02)
