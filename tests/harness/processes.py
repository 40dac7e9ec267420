"""Child processes that log to files and do not outlive us."""

import contextlib
import ctypes
import os
import random
import signal
import socket
import subprocess

from tests.harness.waiting import TIME_SCALE

PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)
handed_out_ports = set()


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it during a restart."""
    # Each of pytest's workers has every other port to itself.
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = random.SystemRandom().randrange(15000 + worker % 2, 32000, 2)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in handed_out_ports:
            handed_out_ports.add(port)
            return port


def is_running(pid):
    """For a process that is not our child. One that only waits to be reaped is not."""
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def die_with_parent():
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Process:
    def __init__(self, name, command, directory, environment=None):
        self.name = name
        self.command = [str(word) for word in command]
        self.environment = environment or {}
        self.log_path = directory / f"{name}.log"
        self.popen = None
        self.was_stopped = False

    def start(self):
        self.was_stopped = False
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **self.environment},
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        return self

    def is_running(self):
        return self.popen is not None and self.popen.poll() is None

    def send(self, number):
        self.popen.send_signal(number)

    @contextlib.contextmanager
    def frozen(self):
        self.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send(signal.SIGCONT)

    def stop(self, timeout=10):
        """Sends SIGTERM and returns the exit code."""
        # In this order: a late SIGCONT would undo LeakSanitizer's own stop, and hang the exit.
        self.send(signal.SIGCONT)
        self.send(signal.SIGTERM)
        try:
            return self.popen.wait(timeout * TIME_SCALE)
        finally:
            self.kill()

    def kill(self):
        self.was_stopped = True
        if self.is_running():
            os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def private_kib(self):
        with open(f"/proc/{self.popen.pid}/status") as status:
            return int(status.read().split("RssAnon:")[1].split()[0])
