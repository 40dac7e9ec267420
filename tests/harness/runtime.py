"""The container runtime of the real nodes."""

import os
import platform
import shutil
from pathlib import Path

from tests.harness import packages

FOLDER = "runtime-with-cdi"
PACKAGES = ("containerd", "runc", "containernetworking-plugins", "busybox-static")


class Runtime:
    def __init__(self, root):
        self.root = root
        folders = ("usr/bin", "usr/sbin", "bin", "sbin")
        self.search_path = os.pathsep.join(str(root / folder) for folder in folders)
        self.cni_plugins = root / "usr/lib/cni"

    def program(self, name):
        found = shutil.which(name, path=self.search_path)
        assert found, f"there is no {name} in {self.search_path}"
        return Path(found)


def locate():
    # DRA needs CDI, which came with containerd 1.7. Debian 13's runs on Debian 12.
    is_too_old = platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm"
    return Runtime(packages.unpacked(FOLDER, PACKAGES, ["containerd"] if is_too_old else []))
