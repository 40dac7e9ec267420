"""The virtual machine's disk, kernel and initrd: a plain Debian 12, kept in the cache."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.binaries import cache_directory, say

SYSTEM = "linux-image-amd64 systemd-sysv udev dbus kmod iproute2 openssh-server"
NODE = "containerd runc containernetworking-plugins iptables"
# There is no mirror to take them from when the package is installed.
LIBRARIES = (
    "ca-certificates libcurl4 libevent-core-2.1-7 libevent-extra-2.1-7 libyajl2 libyaml-0-2 "
    "libsodium23 libprotobuf-c1 libexpat1 libmosquitto1"
)
TESTS = "python3-pytest python3-yaml python3-grpcio openssl"

OPTIONS = (
    "--variant=apt",
    "--dpkgopt=force-unsafe-io",
    f"--include={SYSTEM} {NODE} {LIBRARIES} {TESTS}",
    # Only the drivers for the disk: emulation takes long to unpack the usual ones.
    '--essential-hook=mkdir -p "$1/etc/initramfs-tools/conf.d"',
    '--essential-hook=echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"',
    '--essential-hook=mkdir -p "$1/usr/share/initramfs-tools/modules.d"',
    "--essential-hook=printf '%s\\n' virtio_pci virtio_blk ext4 "
    '>"$1/usr/share/initramfs-tools/modules.d/disk"',
)


def directory():
    """Named after its recipe, so that a change to that builds a new one."""
    recipe = hashlib.sha256(repr(OPTIONS).encode()).hexdigest()[:10]
    return cache_directory() / f"machine-{recipe}"


def run(*command):
    subprocess.run([*map(str, command)], check=True, stdout=sys.stderr)


def build():
    say(f"Making a Debian 12 machine in {directory()}")
    cache_directory().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_directory(), prefix="partial-machine-") as name:
        tree, result = Path(name) / "tree", Path(name) / "result"
        run("mmdebstrap", "--quiet", *OPTIONS, "bookworm", tree)

        result.mkdir()
        shutil.copy(tree / "vmlinuz", result / "kernel")
        shutil.copy(tree / "initrd.img", result / "initrd")
        run("mke2fs", "-q", "-t", "ext4", "-d", tree, result / "disk", "8G")
        result.rename(directory())
