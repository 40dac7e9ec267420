"""The container runtime of the real nodes."""

import os
import shutil
from pathlib import Path

from tests.harness import packages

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
    return Runtime(packages.unpacked("runtime", PACKAGES))
