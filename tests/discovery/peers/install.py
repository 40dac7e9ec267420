"""Installs the libraries that the peers are built on, into a cache outside the checkout."""

import hashlib
import subprocess
from pathlib import Path

from tests.cluster.binaries import cache_directory, say

HERE = Path(__file__).parent
LIBRARIES = ["asyncua==1.1.6", "WSDiscovery==2.1.2"]
GO_SOURCES = sorted((HERE / "go_handler").iterdir())


def cached(name, content):
    return cache_directory() / f"{name}-{hashlib.sha256(content).hexdigest()[:8]}"


ENVIRONMENT = cached("peers", " ".join(LIBRARIES).encode())
PYTHON = ENVIRONMENT / "bin" / "python"
GO_HANDLER = cached("go-handler", b"".join(path.read_bytes() for path in GO_SOURCES))


def main():
    if not (ENVIRONMENT / "complete").exists():
        say(f"Installing {' and '.join(LIBRARIES)} with pip into {ENVIRONMENT}")
        subprocess.run(["/usr/bin/python3", "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *LIBRARIES], check=True)
        (ENVIRONMENT / "complete").touch()

    if not GO_HANDLER.exists():
        say(f"Building a handler on grpc-go into {GO_HANDLER}")
        build = ["go", "build", "-buildvcs=false", "-o", GO_HANDLER]
        subprocess.run(build, cwd=HERE / "go_handler", check=True)


if __name__ == "__main__":
    main()
