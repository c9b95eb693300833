"""Bounded waiting."""

import os
import time
from typing import Callable, Iterator, TypeVar

T = TypeVar("T")

# Seconds after which something counts as hung. It allows for a busy machine, and says nothing about speed.
HANG_GUARD = float(os.environ.get("PMIX_CUSTOM_HANG_GUARD", "60"))


def attempts(timeout: float) -> Iterator[None]:
    """Paces a loop that polls, until `timeout` has passed. Pauses grow with the wait, so a long one costs little."""
    start = time.monotonic()
    yield
    while (waited := time.monotonic() - start) < timeout:
        time.sleep(min(0.02 + waited / 10, 0.2))
        yield


def wait_until(probe: Callable[[], T], what: str, timeout: float = HANG_GUARD) -> T:
    """Returns the first true value that `probe` gives."""
    for _ in attempts(timeout):
        if value := probe():
            return value
    raise AssertionError(f"waited {timeout:g} s for {what}")
