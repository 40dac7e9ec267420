"""Helm 3 and 4, fetched into the cache. As a program it prints the path of the newest."""

import fcntl
import os
import subprocess
import tarfile

from tests.harness import binaries

VERSIONS = {"3": "3.19.0", "4": "4.2.0"}
NEWEST = max(VERSIONS)


def install_official(program, version):
    folder = f"linux-{binaries.architecture()}"
    url = f"https://get.helm.sh/helm-v{version}-{folder}.tar.gz"
    archive = program.with_suffix(".tar.gz")
    program.parent.mkdir(parents=True, exist_ok=True)
    binaries.say(f"Downloading {url}")
    binaries.download(url, archive, binaries.read_text(f"{url}.sha256sum").split()[0])

    with tarfile.open(archive) as tar:
        partial = program.with_suffix(".partial")
        partial.write_bytes(tar.extractfile(f"{folder}/helm").read())
    partial.chmod(0o755)
    partial.rename(program)
    archive.unlink()


def locate(major=NEWEST):
    version = VERSIONS[major]
    prefix = binaries.cache_directory() / f"helm-{version}"
    program = prefix / "bin/helm"

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists() and (conda := binaries.find_conda()):
            binaries.install_with_conda(conda, prefix, [f"kubernetes-helm={version}"])
        if not program.exists():
            install_official(program, version)
    return program


class Helm:
    def __init__(self, major, directory, plane=None):
        self.major = major
        self.program = locate(major)
        self.environment = {"PATH": os.environ["PATH"], "HOME": directory}
        if plane:
            self.environment["KUBECONFIG"] = plane.kubeconfigs["admin"]

    def __call__(self, *arguments, stdin=None, succeeds=True):
        """Returns its output, and after a failure also its errors."""
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            input=stdin,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout if succeeds else result.stdout + result.stderr


if __name__ == "__main__":
    print(locate())
