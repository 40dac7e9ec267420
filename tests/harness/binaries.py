"""Finds Kubernetes and etcd, or fetches them into a cache outside the checkout."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from pathlib import Path

# The Makefile's VERSIONS names the same ones.
RELEASES = {
    "1.30": "v1.30.3",
    "1.31": "v1.31.4",
    "1.32": "v1.32.3",
    "1.33": "v1.33.4",
    "1.34": "v1.34.3",
}
KUBERNETES_MINOR = os.environ.get("VIGLA_KUBERNETES") or "1.34"
if KUBERNETES_MINOR not in RELEASES:
    raise SystemExit(f"Kubernetes {KUBERNETES_MINOR} is not one of {', '.join(RELEASES)}.")

KUBERNETES_RELEASE = f"https://dl.k8s.io/release/{RELEASES[KUBERNETES_MINOR]}/bin/linux"
ETCD_VERSION = "v3.6.5"
ETCD_RELEASE = f"https://github.com/etcd-io/etcd/releases/download/{ETCD_VERSION}"
CONDA_PACKAGES = [
    f"kubernetes-server={KUBERNETES_MINOR}",
    f"kubernetes-client={KUBERNETES_MINOR}",
    "etcd",
]
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
WHOLE_CLUSTER = (*CONTROL_PLANE, "kube-scheduler", "kubelet")


def say(message):
    print(message, file=sys.stderr, flush=True)


def cache_directory():
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vigla"


def find_all(names, search_path):
    """The programs by name, or None unless all are there and Kubernetes is the right version."""
    found = {name: shutil.which(name, path=search_path) for name in names}
    if not all(found.values()):
        return None
    version = subprocess.run([found["kube-apiserver"], "--version"], capture_output=True, text=True)
    return found if f"v{KUBERNETES_MINOR}." in version.stdout else None


def download(url, destination, sha256):
    partial = destination.with_name(destination.name + ".partial")
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=60) as reply, partial.open("wb") as out:
        while chunk := reply.read(1 << 20):
            digest.update(chunk)
            out.write(chunk)
    if digest.hexdigest() != sha256:
        partial.unlink()
        raise SystemExit(f"{url} has the checksum {digest.hexdigest()}, not {sha256}")
    partial.chmod(0o755)
    partial.rename(destination)


def read_text(url):
    with urllib.request.urlopen(url, timeout=60) as reply:
        return reply.read().decode()


def architecture():
    machine = platform.machine()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def install_etcd(directory, release):
    stem = f"etcd-{ETCD_VERSION}-linux-{architecture()}"
    archive = directory / f"{stem}.tar.gz"
    sums = dict(line.split()[::-1] for line in read_text(f"{release}/SHA256SUMS").splitlines())
    download(f"{release}/{archive.name}", archive, sums[archive.name])
    with tarfile.open(archive) as tar:
        partial = directory / "etcd.partial"
        partial.write_bytes(tar.extractfile(f"{stem}/etcd").read())
    partial.chmod(0o755)
    partial.rename(directory / "etcd")
    archive.unlink()


def install_official(directory, names, kubernetes=KUBERNETES_RELEASE, etcd=ETCD_RELEASE):
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (directory / name).exists():
            continue
        if name == "etcd":
            install_etcd(directory, etcd)
        else:
            url = f"{kubernetes}/{architecture()}/{name}"
            download(url, directory / name, read_text(f"{url}.sha256").split()[0])


def find_conda():
    return shutil.which("micromamba") or shutil.which("conda")


def install_with_conda(conda, prefix, packages):
    say(f"Installing {', '.join(packages)} from conda-forge into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)
    command = [conda, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels"]
    subprocess.run([*command, "--channel", "conda-forge", *packages], stdout=sys.stderr)


def install(names):
    cache = cache_directory()
    conda_prefix = cache / f"conda-{KUBERNETES_MINOR}"
    official = cache / f"official-{KUBERNETES_MINOR}"
    found = find_all(names, str(conda_prefix / "bin")) or find_all(names, str(official))

    conda = find_conda()
    if not found and conda:
        install_with_conda(conda, conda_prefix, CONDA_PACKAGES)
        found = find_all(names, str(conda_prefix / "bin"))

    if not found:
        say(f"Downloading the official releases of {', '.join(names)} into {official}")
        try:
            install_official(official, names)
        except OSError as error:
            raise SystemExit(
                f"The download failed: {error}. Put {', '.join(names)} in a directory and name "
                "it in KUBEBUILDER_ASSETS."
            ) from error
        found = find_all(names, str(official))
    return found


def locate(names=CONTROL_PLANE):
    """A path for each name."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    found = find_all(names, os.pathsep.join(filter(None, [assets, os.environ.get("PATH")])))
    if found:
        return found
    if assets:
        say(f"KUBEBUILDER_ASSETS and PATH lack some of {', '.join(names)} {KUBERNETES_MINOR}.")

    cache_directory().mkdir(parents=True, exist_ok=True)
    with (cache_directory() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return install(names)


if __name__ == "__main__":
    locate()
