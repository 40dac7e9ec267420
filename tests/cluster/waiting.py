"""Waits for states, never for a guessed time."""

import time


def eventually(check, timeout=30):
    """Returns check()'s first truthy result. A failed assertion or lookup counts as not yet."""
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
        time.sleep(0.05)
