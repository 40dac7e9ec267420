"""Waits for states, never for a guessed time."""

import os
import time

# For a machine that is this many times slower than usual, as an emulated one is.
TIME_SCALE = int(os.environ.get("VIGLA_TIME_SCALE", "1"))


def eventually(check, timeout=30, interval=0.05):
    """Returns check()'s first truthy result. A failed assertion or lookup counts as not yet."""
    timeout *= TIME_SCALE
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            failure = AssertionError(f"still {result!r} after {timeout} s")
        except (AssertionError, LookupError, OSError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(interval * TIME_SCALE)
