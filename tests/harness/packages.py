"""Unpacks distribution packages into the cache. Installing them could replace the machine's own
container runtime, or start a server."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.binaries import cache_directory, say


def apt_get(directory, *arguments):
    # Its unprivileged user cannot write to our directory.
    command = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", *arguments]
    return subprocess.run(command, cwd=directory, stdout=sys.stderr).returncode == 0


def download(directory, packages):
    if apt_get(directory, "download", *packages):
        return

    say("The machine's package lists may be stale or missing. Trying again with lists of our own.")
    (directory / "lists/partial").mkdir(parents=True)
    own = ["-o", f"Dir::State::Lists={directory / 'lists'}", "-o", f"Dir::Cache={directory}"]
    apt_get(directory, *own, "update")  # one broken source need not matter
    if not apt_get(directory, *own, "download", *packages):
        raise SystemExit(f"apt-get could not download {', '.join(packages)}.")


def unpack(root, packages):
    say(f"Unpacking {', '.join(packages)} from apt-get into {root}. Nothing is installed.")
    with tempfile.TemporaryDirectory(dir=root.parent, prefix="unpacking-") as name:
        directory = Path(name)
        download(directory, packages)
        for package in directory.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory / "root"], check=True)
        (directory / "root").rename(root)


def unpacked(name, packages):
    """The folder that holds the packages' files."""
    root = cache_directory() / name
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            unpack(root, packages)
    return root


def promtool():
    if found := shutil.which("promtool"):
        return found
    # Later distributions give it a package of its own.
    known = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True).stdout
    return unpacked("promtool", ["promtool" if known else "prometheus"]) / "usr/bin/promtool"
