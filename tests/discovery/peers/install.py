"""Installs the libraries that the peers are built on, into a cache outside the checkout."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.harness import packages
from tests.harness.binaries import (
    architecture,
    cache_directory,
    download,
    find_conda,
    install_with_conda,
    read_text,
    say,
)
from tests.harness.mqtt import mosquitto_root

HERE = Path(__file__).parent
LIBRARIES = [
    "asyncua==1.1.6",
    "WSDiscovery==2.1.2",
    "CherryPy==18.10.0",
    "zeroconf==0.147.0",
    "pymodbus==3.6.9",
]
GO_SOURCES = sorted((HERE / "go_handler").iterdir())


def cached(name, content):
    return cache_directory() / f"{name}-{hashlib.sha256(content).hexdigest()[:8]}"


ENVIRONMENT = cached("peers", " ".join(LIBRARIES).encode())
PYTHON = ENVIRONMENT / "bin" / "python"
GO_HANDLER = cached("go-handler", b"".join(path.read_bytes() for path in GO_SOURCES))
OPEN62541_SOURCE = HERE / "open62541_server.c"
OPEN62541 = cached("open62541", OPEN62541_SOURCE.read_bytes()) / "server"
MEDIAMTX_VERSION = "1.17.1"
MEDIAMTX = cache_directory() / f"mediamtx-{MEDIAMTX_VERSION}" / "bin" / "mediamtx"


def build_open62541_server():
    """Debian 13 is the first to package the library. It runs on the C library of Debian 12 too."""
    OPEN62541.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=OPEN62541.parent) as name:
        root = Path(name) / "root"
        extract = ["mmdebstrap", "--quiet", "--mode=chrootless", "--variant=extract"]
        extract += ["--include=libopen62541-1.4-dev", "--aptopt=APT::Sandbox::User root"]
        subprocess.run([*extract, "trixie", root], check=True)
        for pattern in ("libopen62541.so*", "libmbed*.so.*"):
            for library in root.glob(f"usr/lib/*/{pattern}"):
                shutil.copy(library, OPEN62541.parent)

        build = ["gcc", OPEN62541_SOURCE, "-o", OPEN62541, "-idirafter", root / "usr/include"]
        link = [f"-L{OPEN62541.parent}", "-Wl,--disable-new-dtags,-rpath,$ORIGIN", "-lopen62541"]
        subprocess.run([*build, *link], check=True)


def avahi_root():
    names = ["avahi-daemon", "libavahi-core7", "libavahi-common3", "libdaemon0", "libdbus-1-3"]
    return packages.unpacked("avahi", names)


def install_mediamtx():
    """Debian has no package of it."""
    if conda := find_conda():
        install_with_conda(conda, MEDIAMTX.parent.parent, [f"mediamtx={MEDIAMTX_VERSION}"])
        return

    release = f"https://github.com/bluenviron/mediamtx/releases/download/v{MEDIAMTX_VERSION}"
    archive = MEDIAMTX.with_name(f"mediamtx_v{MEDIAMTX_VERSION}_linux_{architecture()}.tar.gz")
    say(f"Downloading {release}/{archive.name}")
    archive.parent.mkdir(parents=True, exist_ok=True)
    lines = read_text(f"{release}/checksums.sha256").splitlines()
    checksum = next(line.split()[0] for line in lines if line.endswith(archive.name))
    download(f"{release}/{archive.name}", archive, checksum)
    subprocess.run(["tar", "-xf", archive, "-C", archive.parent, MEDIAMTX.name], check=True)
    archive.unlink()


def main():
    if not (ENVIRONMENT / "complete").exists():
        say(f"Installing {', '.join(LIBRARIES)} with pip into {ENVIRONMENT}")
        subprocess.run(["/usr/bin/python3", "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *LIBRARIES], check=True)
        (ENVIRONMENT / "complete").touch()

    if not GO_HANDLER.exists():
        say(f"Building a handler on grpc-go into {GO_HANDLER}")
        build = ["go", "build", "-buildvcs=false", "-o", GO_HANDLER]
        subprocess.run(build, cwd=HERE / "go_handler", check=True)

    if not OPEN62541.exists():
        say(f"Building a server on Debian 13's open62541 into {OPEN62541.parent}")
        build_open62541_server()

    if not MEDIAMTX.exists():
        install_mediamtx()

    avahi_root()
    mosquitto_root()


if __name__ == "__main__":
    main()
