"""Runs a command in private network, mount and pid namespaces, which nothing outlives.

    python3 -m tests.harness.sandbox COMMAND...

Where nodes cannot run, the command runs all the same, and `why_absent` tells it the reason."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from tests.harness import binaries, cgroups, runtime
from tests.harness.control_plane import REPOSITORY
from tests.harness.machine import PRIVATE_DIRECTORIES
from tests.harness.processes import LIBC, die_with_parent

CGROUP_VARIABLE = "VIGLA_SANDBOX_CGROUP"
OBSTACLE_VARIABLE = "VIGLA_SANDBOX_OBSTACLE"
TOOLS = ("apt-get", "dpkg", "ip", "mount", "nsenter", "unshare")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x20000000, 0x40000000


def why_absent():
    """Why this process is not in a sandbox, or None if it is."""
    if CGROUP_VARIABLE in os.environ:
        return None
    return os.environ.get(OBSTACLE_VARIABLE, "needs `python3 -m tests.harness.sandbox` around it")


def cgroup():
    """For those inside: whatever is made below it is removed at the end."""
    return cgroups.Cgroup(os.environ[CGROUP_VARIABLE])


def obstacle():
    if os.geteuid() != 0:
        return "needs root"
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        return f"needs {', '.join(missing)}"

    for path in (REPOSITORY, binaries.cache_directory(), Path(tempfile.gettempdir())):
        for hidden in PRIVATE_DIRECTORIES:
            if path.resolve().is_relative_to(hidden):
                return f"needs {path} to lie outside {hidden}, of which each node has its own"

    namespaces = ["--net", "--uts", "--ipc", "--cgroup", "--pid", "--fork", "--mount-proc"]
    probe = subprocess.run(["unshare", *namespaces, "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        return f"needs namespaces: {probe.stderr.strip()}"
    return cgroups.obstacle()


def unshare(flags):
    if LIBC.unshare(flags) != 0:
        raise OSError(f"unshare({flags:#x}) failed")


def supervise(child):
    """Passes signals on to it and reaps orphans. Returns its exit code as a shell would."""
    for number in SIGNALS:
        signal.signal(number, lambda number, frame: os.kill(child, number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    # It stays a zombie, so that a late signal cannot reach a new owner of its pid.
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)).si_pid != child:
        os.waitpid(ended.si_pid, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


def be_init(command, group):
    """As pid 1: when it ends, the kernel kills all else in the namespace."""
    die_with_parent()
    os.setsid()  # else Ctrl-C would come both from the terminal and from us
    unshare(CLONE_NEWNS | CLONE_NEWNET)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "proc", "proc", "/proc"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    # No proxy can be reached from here.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment[CGROUP_VARIABLE] = group.name
    child = subprocess.Popen(
        command, env=environment, preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, [])
    )
    code = supervise(child.pid)
    group.kill()
    return code


def run_inside(command):
    # Signals wait until there is a child to take them, and never cut the clean-up short.
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    group = cgroups.Cgroup(f"vigla-{secrets.token_hex(4)}")
    try:
        group.create()
        unshare(CLONE_NEWPID)
        if init := os.fork():
            return supervise(init)
        try:
            os._exit(be_init(command, group))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    finally:
        group.remove()  # cgroups outlive namespaces


def main(command):
    if not command:
        raise SystemExit(__doc__)
    if reason := obstacle():
        os.execvpe(command[0], command, {**os.environ, OBSTACLE_VARIABLE: reason})

    # There is no network inside.
    binaries.locate(binaries.WHOLE_CLUSTER)
    runtime.locate()
    return run_inside(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
