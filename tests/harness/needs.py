"""Marks for tests that some machines cannot run. Under CI such a skip is a failure."""

import os
import subprocess

import pytest

AS_ROOT = [] if os.geteuid() == 0 else ["--map-root-user"]
PRIVATE_MOUNTS = ["unshare", *AS_ROOT, "--mount"]

needs_namespaces = pytest.mark.skipif(
    subprocess.run(
        [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "none", "/run"], capture_output=True
    ).returncode
    != 0,
    reason="needs root, or unprivileged user namespaces",
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
