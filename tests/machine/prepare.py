"""Does what needs the network, before the tests go into the sandbox."""

import os
import subprocess

from tests.harness import sandbox, shipped_image
from tests.harness.control_plane import REPOSITORY
from tests.machine import root

PACKAGE_DIRECTORY = REPOSITORY / "build"


def package():
    """The newest: one of an earlier version may lie beside it."""
    return max(PACKAGE_DIRECTORY.glob("vigla_*.deb"), key=os.path.getmtime)


def main():
    # Whoever asks for these tests wants them run, so this is no reason to skip.
    if reason := sandbox.obstacle():
        raise SystemExit(f"The virtual machine {reason}.")

    if not root.directory().exists():
        root.build()
    if not shipped_image.is_current():
        shipped_image.build()

    environment = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
    subprocess.run(["make", "deb"], cwd=REPOSITORY, env=environment, check=True)


if __name__ == "__main__":
    main()
