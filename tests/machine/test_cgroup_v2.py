"""The tests on real kubelets, run inside the virtual machine, which has cgroup v2."""

import os
import subprocess

import pytest

from tests.harness import binaries, daemons, runtime, shipped_image
from tests.harness.control_plane import REPOSITORY
from tests.machine import qemu
from tests.machine.guest import Guest

SANDBOX = "python3 -m tests.harness.sandbox"
PYTEST = "python3 -m pytest -c tests/pytest.ini -v"

# What a privileged container is to cgroups: it sees only its own, and its processes are in that.
CONTAINER = (
    "systemd-run --scope --quiet --property=Delegate=yes unshare --cgroup --mount sh -ec "
    "'umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec \"$@\"' container"
)


@pytest.fixture(scope="module")
def guest(bridge, tmp_path_factory):
    programs = binaries.locate(binaries.WHOLE_CLUSTER)
    files = {
        **{f"kubernetes/{name}": path for name, path in programs.items()},
        **{f"vigla/{name}": REPOSITORY / name for name in ("crds", "deploy", "tests")},
        "vigla/build/bin": daemons.program("vigla-agent").parent,
        "vigla/build/image.tar": shipped_image.ARCHIVE,
        f"cache/vigla/{runtime.FOLDER}": runtime.locate().root,
    }
    with Guest(tmp_path_factory.mktemp("guest"), files) as guest:
        guest.start()
        assert guest.run("stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs\n"
        guest.run("systemctl stop containerd")
        yield guest


def run_tests(guest, arguments, wrapper=""):
    variables = {
        "CI": "true",  # so that a skip is a failure
        "GOGC": 400,  # there is more memory than time
        "KUBEBUILDER_ASSETS": "/mnt/kubernetes",
        "XDG_CACHE_HOME": "/mnt/cache",
        "VIGLA_TIME_SCALE": 10 if qemu.accelerator() == qemu.EMULATION else 1,
    }
    environment = " ".join(f"{name}={value}" for name, value in variables.items())
    script = f"cd /mnt/vigla && {environment} {wrapper} {SANDBOX} {PYTEST} {arguments}"

    assert subprocess.run(guest.ssh_command(script), stdin=subprocess.DEVNULL).returncode == 0
    assert guest.run("find /sys/fs/cgroup -name 'vigla-*'") == ""


def test_on_a_host(guest):
    run_tests(guest, f"tests/nodes {os.environ.get('NODES_ARGS', '')}")


def test_in_a_privileged_container(guest):
    run_tests(guest, "tests/nodes -k test_each_node_runs_a_pod", wrapper=CONTAINER)
