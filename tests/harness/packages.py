"""Unpacks distribution packages into the cache. Installing them could replace the machine's own
container runtime, or start a server."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.binaries import cache_directory, say

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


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


def download_from(directory, suite, packages):
    """From another release of Debian, on the mirror that this machine uses."""
    command = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)"]
    known = subprocess.run(command, capture_output=True, text=True).stdout.split()
    mirror = next((uri for uri in known if uri.endswith("/debian/")), None)
    if not mirror:
        raise SystemExit(f"This system has no mirror of Debian to get {', '.join(packages)} from.")

    (directory / f"{suite}/partial").mkdir(parents=True)
    (directory / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
    settings = {
        "Dir::Etc::SourceList": directory / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": directory / suite,
        "Dir::Cache": directory / suite,
    }
    own = [f"-o{name}={value}" for name, value in settings.items()]
    if not apt_get(directory, *own, "update") or not apt_get(
        directory, *own, "download", *packages
    ):
        raise SystemExit(f"apt-get could not download {', '.join(packages)} from {suite}.")


def unpack(root, packages, from_trixie):
    say(f"Unpacking {', '.join(packages)} from apt-get into {root}. Nothing is installed.")
    with tempfile.TemporaryDirectory(dir=root.parent, prefix="unpacking-") as name:
        directory = Path(name)
        download(directory, [name for name in packages if name not in from_trixie])
        if from_trixie:
            download_from(directory, "trixie", from_trixie)
        for package in directory.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory / "root"], check=True)
        (directory / "root").rename(root)


def unpacked(name, packages, from_trixie=()):
    """The folder that holds the packages' files."""
    root = cache_directory() / name
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            unpack(root, packages, from_trixie)
    return root


def library_path(root):
    """For the programs that were unpacked there."""
    return ":".join(map(str, [*root.glob("usr/lib/*-linux-*"), *root.glob("lib/*-linux-*")]))


def prometheus():
    return unpacked("prometheus", ["prometheus"]) / "usr/bin/prometheus"


def promtool():
    if found := shutil.which("promtool"):
        return found
    # Later distributions give it a package of its own.
    known = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True).stdout
    package = "promtool" if known else "prometheus"
    return unpacked(package, [package]) / "usr/bin/promtool"
