"""Version 1 cgroups. Ours lie below the one that we run in, so its limits still hold."""

import contextlib
import os
import signal
from pathlib import Path
from typing import NamedTuple

from tests.cluster.waiting import eventually

MOUNTS = Path("/sys/fs/cgroup")
NEEDED = ("cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids")


class Hierarchy(NamedTuple):
    mount_point: Path
    controllers: list  # empty for the version 2 hierarchy of a hybrid layout
    own: Path  # the cgroup of this process


def hierarchies():
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    memberships = [line.split(":", 2)[1:] for line in lines]
    found = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, mount_point, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if mount_point.parent != MOUNTS:
            continue
        for names, path in memberships:
            controllers = names.split(",") if names else []
            matches = controllers[0] in options.split(",") if names else kind == "cgroup2"
            if matches and Path(path).is_relative_to(root):
                own = mount_point / Path(path).relative_to(root)
                found[mount_point] = Hierarchy(mount_point, controllers, own)
    return list(found.values())


def obstacle():
    """Why nodes cannot have cgroups here, or None."""
    mounted = hierarchies()
    missing = set(NEEDED).difference(*(hierarchy.controllers for hierarchy in mounted))
    if missing:
        return f"needs cgroup v1 with {', '.join(sorted(missing))}; cgroup v2 is not supported"
    for hierarchy in mounted:
        if not os.access(hierarchy.own, os.W_OK):
            return f"needs to write to {hierarchy.own}"
    return None


class Cgroup:
    """One name in every hierarchy, with all that is below it."""

    def __init__(self, name):
        self.name = name
        self.directories = [hierarchy.own / name for hierarchy in hierarchies()]

    def child(self, name):
        return Cgroup(f"{self.name}/{name}")

    def create(self):
        for directory in self.directories:
            directory.mkdir()
            # A new cpuset is empty, and takes no process.
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (directory / name).exists():
                    (directory / name).write_text((directory.parent / name).read_text())

    def wrapper(self):
        """An argv prefix that runs a program in this cgroup."""
        script = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; '
        return ["sh", "-ec", script + 'exec "$@"', "join", *self.directories, "--"]

    def deepest_first(self):
        for directory in self.directories:
            for path, _, _ in os.walk(directory, topdown=False):
                yield Path(path)

    def kill(self, spare=None):
        def none_left():
            victims = set()
            for directory in self.deepest_first():
                # runc freezes containers for moments, and a frozen process does not die.
                if (directory / "freezer.state").exists():
                    (directory / "freezer.state").write_text("THAWED")
                victims.update(map(int, (directory / "cgroup.procs").read_text().split()))
            victims -= {spare, 0}  # 0 stands for a process of another pid namespace
            for pid in victims:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not victims

        eventually(none_left)

    def remove(self):
        def removed():
            for directory in self.deepest_first():
                directory.rmdir()
            return True

        eventually(removed)
