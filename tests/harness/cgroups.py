"""Cgroups of either version.

With version 1, ours lie below the one that we run in, so its limits still hold. With version 2,
a cgroup that holds processes cannot pass controllers on, so ours lie at the top of what we see."""

import contextlib
import os
import signal
from pathlib import Path
from typing import NamedTuple

from tests.harness.waiting import eventually

MOUNTS = Path("/sys/fs/cgroup")
NEEDED_V1 = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
NEEDED_V2 = {"cpu", "memory", "pids"}


class Hierarchy(NamedTuple):
    mount_point: Path
    controllers: list  # empty for version 2
    base: Path  # ours lie below it


def is_version_2():
    return (MOUNTS / "cgroup.controllers").exists()


def hierarchies():
    if is_version_2():
        return [Hierarchy(MOUNTS, [], MOUNTS)]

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
    if is_version_2():
        missing = NEEDED_V2.difference(read_words(MOUNTS / "cgroup.controllers"))
    else:
        missing = NEEDED_V1.difference(*(hierarchy.controllers for hierarchy in mounted))
    if missing:
        return f"needs the cgroup controllers {', '.join(sorted(missing))}"

    for hierarchy in mounted:
        if not os.access(hierarchy.base, os.W_OK):
            return f"needs to write to {hierarchy.base}"
    return None


def pass_controllers_on(directory):
    """For version 2. Only the machine's own top may hold processes as well. Those at the top of
    a node, or of a container that we run in, first move down into a child."""
    is_machines_top = not (directory / "cgroup.type").exists()

    def passed_on():
        if not is_machines_top:
            move_processes(directory, directory / "init")
        # It fails if one of them has forked meanwhile.
        request = " ".join(f"+{controller}" for controller in NEEDED_V2)
        return (directory / "cgroup.subtree_control").write_text(request)

    eventually(passed_on)


def move_processes(source, destination):
    for pid in read_words(source / "cgroup.procs"):
        destination.mkdir(exist_ok=True)
        with contextlib.suppress(ProcessLookupError):
            (destination / "cgroup.procs").write_text(pid)


def inherit_cpuset(directory):
    """For version 1, where a new cpuset is empty and takes no process."""
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (directory / name).exists():
            (directory / name).write_text((directory.parent / name).read_text())


def read_words(path):
    return path.read_text().split()


class Cgroup:
    """One name in every hierarchy, with all that is below it."""

    def __init__(self, name):
        self.name = name
        self.directories = [hierarchy.base / name for hierarchy in hierarchies()]

    def child(self, name):
        return Cgroup(f"{self.name}/{name}")

    def create(self):
        for directory in self.directories:
            directory.mkdir()
            if is_version_2():
                pass_controllers_on(directory.parent)
            else:
                inherit_cpuset(directory)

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
                victims.update(map(int, read_words(directory / "cgroup.procs")))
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
