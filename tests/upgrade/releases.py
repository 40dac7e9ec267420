"""The releases that the promises are kept to. Each is built from git history, into a cache."""

import dataclasses
import fcntl
import os
import subprocess
import tempfile
from pathlib import Path

from tests.harness.binaries import cache_directory, say
from tests.harness.control_plane import REPOSITORY
from tests.harness.daemons import program

# A new release is one more line.
RELEASES = {
    "first": "01505edba441cca13e793911fdf5c5c93bc31900",
}

PROGRAMS = ("vigla-agent", "vigla-controller", "kubectl-vigla")


@dataclasses.dataclass(frozen=True)
class Build:
    tree: Path
    bin_directory: Path

    def run(self, name, *arguments):
        return output_of(self.bin_directory / name, *arguments)

    def make(self, *arguments):
        # Without the variables that were given to the make that runs the tests.
        return output_of("env", "MAKEFLAGS=", "make", "-C", self.tree, *arguments)


CURRENT = Build(REPOSITORY, program("vigla-agent").parent)


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{' '.join(map(str, command))}: {result.stderr}"
    return result.stdout


def unpack(commit, tree, repository=REPOSITORY):
    archive = subprocess.run(["git", "-C", repository, "archive", commit], capture_output=True)
    if archive.returncode != 0:
        raise SystemExit(
            f"The upgrade test builds commit {commit}, which git cannot read in {repository} "
            f"({archive.stderr.decode().strip()}). It needs a clone with the whole history; "
            "in a shallow one, run `git fetch --unshallow`."
        )

    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        partial = Path(scratch) / "tree"
        partial.mkdir()
        subprocess.run(["tar", "-x", "-C", partial], input=archive.stdout, check=True)
        partial.rename(tree)


def build(commit):
    tree = cache_directory() / f"release-{commit}"
    release = Build(tree, tree / "build/bin")

    cache_directory().mkdir(parents=True, exist_ok=True)
    with (cache_directory() / "releases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            unpack(commit, tree)
            say(f"Building the release of commit {commit[:7]} in {tree}")
        release.make(f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0", "WERROR=", "all")
    return release


if __name__ == "__main__":
    for each in RELEASES.values():
        build(each)
