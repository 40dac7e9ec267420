"""A running virtual machine. Its only link is a tap device on the sandbox's bridge."""

import base64
import shlex
import shutil
import subprocess

from tests.harness.machine import BRIDGE, GATEWAY, run
from tests.harness.processes import Process
from tests.harness.waiting import eventually
from tests.machine import qemu, root

NAME = "edge-1"
ADDRESS = "10.200.0.50"
TAP = "guest"
BOOT_SECONDS = 900

NETWORK = f"""\
[Match]
Name=eth0
[Network]
Address={ADDRESS}/24
Gateway={GATEWAY}
"""

UNWANTED_UNITS = ("timers.target", "getty.target", "e2scrub_reap.service", "ldconfig.service")
KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0",
    # These only cost time here.
    "mitigations=off cryptomgr.notests audit=0",
    "highres=off",  # or Go's runtime wakes up every 20 µs
    "modprobe.blacklist=cfg80211,kvm,kvm_amd,ahci,psmouse,i2c_i801,lpc_ich,pcspkr,drm",
    *(f"systemd.mask={unit}" for unit in UNWANTED_UNITS),
    "systemd.wants=systemd-networkd.service",
    # The host may be too busy for the usual 90 s.
    "systemd.default_timeout_start_sec=600",
)


def tmpfiles_line(path, text):
    return f"f+~ {path} 0644 root root - {base64.b64encode(text.encode()).decode()}\n"


class Guest:
    def __init__(self, directory, files):
        """`files` has the host's files and folders by the names that they have in /mnt,
        until the first shutdown."""
        self.directory = directory
        self.files = files
        self.key = directory / "key"
        self.console = directory / "console.log"
        self.qemu = None
        self.monitor = None

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.monitor:
            self.monitor.close()
        if self.qemu:
            self.qemu.kill()
            run("ip", "link", "delete", TAP)
        # pytest keeps its last folders, and these are large.
        for disk in self.directory.glob("*.disk"):
            disk.unlink()

    def start(self):
        self._write_disks()
        self._write_first_settings()
        run("ip", "tuntap", "add", TAP, "mode", "tap")
        run("ip", "link", "set", TAP, "master", BRIDGE, "up")

        self.qemu = Process("qemu", self._command(), self.directory).start()
        self.monitor = qemu.Monitor(self.directory / "monitor")
        self._wait_booted()
        self.run("mount /dev/vdb /mnt")

    def ssh_command(self, script):
        options = {
            "BatchMode": "yes",
            "ConnectTimeout": 60,
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            # A login takes seconds under emulation.
            "ControlMaster": "auto",
            "ControlPath": self.directory / "ssh",
            "ControlPersist": "yes",
            # The machine may have gone down without a word.
            "ServerAliveInterval": 5,
            "ServerAliveCountMax": 60,
        }
        flags = [f"-o{name}={value}" for name, value in options.items()]
        return ["ssh", "-F/dev/null", f"-i{self.key}", *flags, f"root@{ADDRESS}", script]

    def run(self, script, stdin=""):
        """Runs shell commands as root, and returns their output."""
        command = self.ssh_command(f"set -e; {script}")
        result = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, f"{script}: {result.stdout}{result.stderr}"
        return result.stdout

    def write(self, path, text):
        self.run(f"install -D -m 644 /dev/stdin {shlex.quote(path)}", stdin=text)

    def shut_down(self):
        """In order, by the power button. What is plugged in stays so."""
        self.monitor.call("system_powerdown")
        eventually(self._is_off, BOOT_SECONDS, interval=1)

    def power_on(self):
        """Does nothing to a machine that is on, so that a test's clean-up can always call it."""
        if self._is_off():
            self.monitor.call("system_reset")
            eventually(lambda: not self._is_off())
            self.monitor.call("cont")
            self._wait_booted()

    def cut_power(self):
        """For a moment only. Returns when the machine is up again."""
        self.run("sync")
        self.monitor.call("system_reset")
        self._wait_booted()

    def _is_off(self):
        return self.monitor.call("query-status")["status"] == "shutdown"

    def _wait_booted(self):
        def has_booted():
            if not self.qemu.is_running():
                raise RuntimeError(f"QEMU exited: {self.qemu.log()}")
            return self.run("echo up")

        try:
            eventually(has_booted, BOOT_SECONDS, interval=1)
        except AssertionError as error:
            console = self.console.read_text(errors="replace")[-5000:]
            raise AssertionError(f"{NAME} did not boot: {error}\n{console}") from error

    def _write_disks(self):
        backing = ["-b", root.directory() / "disk", "-F", "raw"]
        run("qemu-img", "create", "-f", "qcow2", *backing, self.directory / "root.disk")

        staging = self.directory / "files"
        for name, source in self.files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "--recursive", "-H", "--preserve=mode", source, staging / name)
        run("mke2fs", "-t", "ext4", "-d", staging, self.directory / "files.disk", "2G")
        shutil.rmtree(staging)

    def _write_first_settings(self):
        """Enough to log in. systemd takes them as a credential."""
        run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.key)
        contents = {
            "/etc/hostname": NAME,
            "/etc/systemd/network/link.network": NETWORK,
            "/root/.ssh/authorized_keys": self.key.with_suffix(".pub").read_text(),
        }
        lines = [tmpfiles_line(path, text) for path, text in contents.items()]
        (self.directory / "tmpfiles.conf").write_text("".join(lines))

    def _command(self):
        here = self.directory
        credential = "opt/io.systemd.credentials/tmpfiles.extra"
        return [
            *qemu.BARE,
            *qemu.accelerator(),
            *("-m", "4G", "-no-shutdown"),
            *("-kernel", root.directory() / "kernel", "-initrd", root.directory() / "initrd"),
            *("-append", " ".join([*KERNEL_OPTIONS, f"systemd.hostname={NAME}"])),
            *("-fw_cfg", f"name={credential},file={here}/tmpfiles.conf"),
            *("-drive", f"file={here}/root.disk,if=virtio,format=qcow2,cache=unsafe"),
            *("-drive", f"file={here}/files.disk,if=virtio,format=raw,cache=unsafe"),
            *("-netdev", f"tap,id=link,ifname={TAP},script=no,downscript=no"),
            *("-device", "virtio-net-pci,netdev=link,romfile="),
            *("-device", "virtio-rng-pci"),
            *("-device", "qemu-xhci"),
            *("-serial", f"file:{self.console}"),
            *("-qmp", f"unix:{here}/monitor,server=on,wait=off"),
        ]
