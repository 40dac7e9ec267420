"""The demo, and how it gets its programs."""

import hashlib
import io
import platform
import re
import signal
import sys
import tarfile
from pathlib import Path

import pytest

from tests.harness import binaries
from tests.harness.control_plane import REPOSITORY
from tests.harness.processes import Process
from tests.harness.waiting import eventually


def processes_that_mention(text):
    def mentions(path):
        try:
            return text in path.read_text(errors="replace")
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if mentions(path)]


def test_demo_runs_and_cleans_up_on_ctrl_c(tmp_path, programs):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "tests.harness.demo", "--keep"]
    environment = {"TMPDIR": str(scratch), "PYTHONPATH": str(REPOSITORY)}
    demo = Process("demo", command, tmp_path, environment).start()
    try:
        eventually(lambda: "Logs are in" in demo.log() or not demo.is_running(), timeout=120)
        for shown in ("/dev/urandom", "STAND-IN", "crash loop", "GracePeriod", "InstanceDeleted"):
            assert shown in demo.log()
        assert Path(re.search("KUBECONFIG=(.*)", demo.log())[1]).exists()
        assert len(processes_that_mention(str(scratch))) == 7

        demo.send(signal.SIGINT)
        assert demo.popen.wait(30) == 0
    finally:
        demo.kill()
    assert not processes_that_mention(str(scratch))
    assert not list(scratch.iterdir())


def test_official_downloads_are_checked(tmp_path):
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    mirror = tmp_path / "mirror"
    (mirror / architecture).mkdir(parents=True)
    (mirror / architecture / "kubectl").write_bytes(b"kubectl")
    checksum = mirror / architecture / "kubectl.sha256"

    stem = f"etcd-{binaries.ETCD_VERSION}-linux-{architecture}"
    with tarfile.open(mirror / f"{stem}.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo(f"{stem}/etcd")
        member.size = 4
        archive.addfile(member, io.BytesIO(b"etcd"))
    digest = hashlib.sha256((mirror / f"{stem}.tar.gz").read_bytes()).hexdigest()
    (mirror / "SHA256SUMS").write_text(f"{digest}  {stem}.tar.gz\n")

    def install():
        binaries.install_official(
            tmp_path / "bin", ["etcd", "kubectl"], mirror.as_uri(), mirror.as_uri()
        )

    checksum.write_text(hashlib.sha256(b"something else").hexdigest())
    with pytest.raises(SystemExit, match="has the checksum"):
        install()
    assert [path.name for path in (tmp_path / "bin").iterdir()] == ["etcd"]

    checksum.write_text(hashlib.sha256(b"kubectl").hexdigest())
    install()
    assert all(path.read_text() == path.name for path in (tmp_path / "bin").iterdir())
