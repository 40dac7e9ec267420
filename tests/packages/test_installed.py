"""What `make install` and `make deb` give, from a fresh clone and with that clone gone."""

import shutil
import subprocess

import pytest

from tests.harness.control_plane import REPOSITORY
from tests.harness.lab import pod_broker, uid

PROGRAMS = ("vigla-agent", "vigla-controller", "kubectl-vigla")


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    clone = directory / "clone"
    run("git", "-c", "safe.directory=*", "clone", REPOSITORY, clone)
    run("make", "deb", cwd=clone)
    run("make", "install", f"DESTDIR={directory / 'make'}", "PREFIX=/opt/vigla", cwd=clone)
    run("make", "install", f"DESTDIR={directory / 'undone'}", cwd=clone)
    run("make", "uninstall", f"DESTDIR={directory / 'undone'}", cwd=clone)
    (package,) = clone.glob("build/*.deb")
    package = package.rename(directory / "vigla.deb")
    shutil.rmtree(clone)

    # Into a root of its own, where dpkg knows nothing of the machine's libraries.
    database = directory / "deb/var/lib/dpkg"
    database.mkdir(parents=True)
    (database / "status").touch()
    forces = "--force-depends,script-chrootless,not-root,bad-path"
    run("dpkg", f"--root={directory / 'deb'}", "--log=/dev/null", forces, "--install", package)
    return directory


@pytest.mark.parametrize("prefix", ["make/opt/vigla", "deb/usr"])
def test_the_main_job(roots, lab, prefix, monkeypatch):  # noqa: F811
    monkeypatch.setenv("VIGLA_BIN", str(roots / prefix / "bin"))
    monkeypatch.chdir("/")
    lab.controller()
    agent = lab.agent("a")
    lab.kubelet()
    lab.configure(brokerSpec=pod_broker())
    first = uid(lab.wait_ready()), lab.uids("pods")

    agent.unplug()
    lab.wait_instance("Ready", "Unknown", "GracePeriod")
    assert "of grace left" in lab.vigla("tree")
    agent.plug()
    assert (uid(lab.wait_ready()), lab.uids("pods")) == first


def test_the_package_names_its_needs(roots):
    depends = run("dpkg-deb", "--field", roots / "vigla.deb", "Depends")
    assert all(name in depends for name in ("libcurl4", "libyajl2", "libevent-core", "libudev1"))
    assert "/etc/vigla/agent.env" in (roots / "deb/var/lib/dpkg/info/vigla.conffiles").read_text()


def test_uninstall_leaves_no_file(roots):
    assert [path for path in (roots / "undone").rglob("*") if not path.is_dir()] == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_hardening(roots, name):
    facts = run("readelf", "-Wdl", "--dyn-syms", roots / "deb/usr/bin" / name)
    assert all(fact in facts for fact in ("PIE", "BIND_NOW", "GNU_RELRO", "__stack_chk_fail"))
    assert "printf_chk" in facts and "RWE" not in facts


def test_the_unit_is_valid_and_confined(roots):
    text = (roots / "make/opt/vigla/lib/systemd/system/vigla-agent.service").read_text()
    assert "ExecStart=/opt/vigla/bin/vigla-agent" in text

    unit = roots / "vigla-agent.service"
    unit.write_text(text.replace("/opt/vigla", f"{roots}/make/opt/vigla"))
    assert "vigla-agent" not in run("systemd-analyze", "verify", unit)
    # On a scale to 100, where a unit without settings has 96.
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
