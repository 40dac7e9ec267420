"""QEMU's accelerators, and its control socket."""

import functools
import json
import select
import socket
import subprocess

from tests.harness.processes import die_with_parent
from tests.harness.waiting import eventually
from tests.machine import root

BARE = ("qemu-system-x86_64", "-nodefaults", "-display", "none", "-machine", "q35")
KVM = ("-accel", "kvm", "-cpu", "host")
EMULATION = ("-accel", "tcg")


@functools.cache
def accelerator():
    """Inside another virtual machine /dev/kvm may open and yet run nothing, so this tries it."""
    kernel = ["-kernel", root.directory() / "kernel", "-append", "console=ttyS0"]
    with subprocess.Popen(
        [*BARE, *KVM, "-m", "512", *kernel, "-serial", "stdio"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=die_with_parent,
    ) as trial:
        has_printed = select.select([trial.stdout], [], [], 5)[0] and trial.stdout.read(1)
        trial.kill()
    return KVM if has_printed else EMULATION


class Monitor:
    """Speaks QMP."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        eventually(lambda: self.socket.connect_ex(str(path)) == 0)
        self.lines = self.socket.makefile()
        self.call("qmp_capabilities")

    def call(self, command, **arguments):
        self.socket.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for line in self.lines:
            message = json.loads(line)
            assert "error" not in message, f"{command}: {message['error']['desc']}"
            if "return" in message:
                return message["return"]
        raise RuntimeError(f"QEMU exited during {command}")

    def close(self):
        self.lines.close()
        self.socket.close()
