"""Builds the image with `make image`, for the real nodes. It needs no registry: the Containerfile
gets a base that is made from Debian's packages."""

import os
import subprocess
import sys
import tempfile

from tests.harness import sandbox
from tests.harness.binaries import cache_directory, say
from tests.harness.control_plane import REPOSITORY

# As in deploy/base.
NAME = "localhost/vigla:0.1.0-dev"
ARCHIVE = REPOSITORY / "build/image.tar"
BASE = "localhost/vigla-test-base:12"


def run(*command, **options):
    subprocess.run([*map(str, command)], check=True, stdout=sys.stderr, **options)


def base_archive():
    """Bare, so that the Containerfile must install all that it needs."""
    archive = cache_directory() / "debian-12.tar"
    if not archive.exists():
        say(f"Making a Debian 12 base image in {archive}")
        partial = archive.with_name("partial-debian-12.tar")
        archive.parent.mkdir(parents=True, exist_ok=True)
        unsafe_io = "--dpkgopt=force-unsafe-io"
        run("mmdebstrap", "--quiet", "--variant=apt", unsafe_io, "bookworm", partial)
        partial.rename(archive)
    return archive


def is_current():
    folders = ("agent", "cli", "common", "controller", "deploy/scripts")
    inputs = [path for folder in folders for path in (REPOSITORY / folder).rglob("*")]
    inputs += [REPOSITORY / "Makefile", REPOSITORY / "deploy/Containerfile"]
    newest = max(path.stat().st_mtime for path in inputs)
    return ARCHIVE.exists() and ARCHIVE.stat().st_mtime > newest


def build():
    # A store of its own leaves the machine's images alone.
    with tempfile.TemporaryDirectory(prefix="vigla-image-") as store:
        buildah = ["buildah", f"--root={store}/root", f"--runroot={store}/run"]
        buildah.append("--storage-driver=vfs")
        run(*buildah, "from", "--name=base", "scratch")
        run(*buildah, "add", "--quiet", "base", base_archive(), "/")
        run(*buildah, "commit", "--quiet", "--rm", "base", BASE)

        flags = f"--quiet --isolation=chroot --build-arg=BASE_IMAGE={BASE}"
        variables = [f"ENGINE={' '.join(buildah)}", f"IMAGE_FLAGS={flags}", f"IMAGE={NAME}"]
        environment = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
        run("make", "image", *variables, cwd=REPOSITORY, env=environment)

        ARCHIVE.parent.mkdir(exist_ok=True)
        ARCHIVE.unlink(missing_ok=True)
        run(*buildah, "push", "--quiet", NAME, f"docker-archive:{ARCHIVE}:{NAME}")


if __name__ == "__main__" and not sandbox.obstacle() and not is_current():
    build()
