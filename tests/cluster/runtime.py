"""Unpacks a container runtime into the cache. Installing one could replace the machine's own."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster.binaries import cache_directory, say

PACKAGES = ("containerd", "runc", "containernetworking-plugins", "busybox-static")


class Runtime:
    def __init__(self, root):
        folders = ("usr/bin", "usr/sbin", "bin", "sbin")
        self.search_path = os.pathsep.join(str(root / folder) for folder in folders)
        self.cni_plugins = root / "usr/lib/cni"

    def program(self, name):
        found = shutil.which(name, path=self.search_path)
        assert found, f"there is no {name} in {self.search_path}"
        return Path(found)


def apt_get(directory, *arguments):
    # Its unprivileged user cannot write to our directory.
    command = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", *arguments]
    return subprocess.run(command, cwd=directory, stdout=sys.stderr).returncode == 0


def download(directory):
    if apt_get(directory, "download", *PACKAGES):
        return

    say("The machine's package lists may be stale or missing. Trying again with lists of our own.")
    (directory / "lists/partial").mkdir(parents=True)
    own = ["-o", f"Dir::State::Lists={directory / 'lists'}", "-o", f"Dir::Cache={directory}"]
    apt_get(directory, *own, "update")  # one broken source need not matter
    if not apt_get(directory, *own, "download", *PACKAGES):
        raise SystemExit(f"apt-get could not download {', '.join(PACKAGES)}.")


def unpack(root):
    say(f"Unpacking {', '.join(PACKAGES)} from apt-get into {root}. Nothing is installed.")
    with tempfile.TemporaryDirectory(dir=root.parent, prefix="runtime-") as name:
        directory = Path(name)
        download(directory)
        for package in directory.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory / "root"], check=True)
        (directory / "root").rename(root)


def locate():
    root = cache_directory() / "runtime"
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            unpack(root)
    return Runtime(root)
