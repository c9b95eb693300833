"""Bounded waiting."""

import os
import time
from typing import Callable, TypeVar

T = TypeVar("T")

# Seconds after which something counts as hung. It allows for a busy machine, and says nothing about speed.
HANG_GUARD = float(os.environ.get("PMIX_CUSTOM_HANG_GUARD", "60"))


def wait_until(probe: Callable[[], T], what: str, timeout: float = HANG_GUARD) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        time.sleep(0.02)
    return value
