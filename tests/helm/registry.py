"""Debian's registry, with a login, where the nodes can reach it."""

import json
import socket
import subprocess

from tests.harness import packages, shipped_image
from tests.harness.nodes import REGISTRY
from tests.harness.processes import Process
from tests.harness.waiting import eventually

REPOSITORY = f"{REGISTRY}/edge/vigla"
USER, PASSWORD = "puller", "open-sesame"
PASSWORD_HASH = "$2b$04$S.qEed6PCdgh7z8.RZYgeenM/ZA0c/.XvHc5MTYLvrW8xmGN86kOS"


def program():
    return packages.unpacked("registry", ["docker-registry"]) / "usr/bin/docker-registry"


class Registry(Process):
    def __init__(self, directory):
        logins, config = directory / "logins", directory / "registry.json"
        logins.write_text(f"{USER}:{PASSWORD_HASH}\n")
        settings = {
            "version": "0.1",
            "http": {"addr": REGISTRY},
            "storage": {"filesystem": {"rootdirectory": str(directory / "images")}},
            "auth": {"htpasswd": {"realm": "test", "path": str(logins)}},
        }
        config.write_text(json.dumps(settings))
        super().__init__("registry", [program(), "serve", config], directory)

    def push(self, tag):
        eventually(lambda: socket.create_connection(REGISTRY.split(":")).close() is None)
        login = ["--dest-tls-verify=false", f"--dest-creds={USER}:{PASSWORD}"]
        places = [f"docker-archive:{shipped_image.ARCHIVE}", f"docker://{REPOSITORY}:{tag}"]
        subprocess.run(["skopeo", "copy", "--quiet", *login, *places], check=True)
