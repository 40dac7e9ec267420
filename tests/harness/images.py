"""The nodes' images, written as one archive in the format of `docker save`."""

import hashlib
import io
import json
import platform
import tarfile

# Not the tag "latest", which makes the kubelet pull.
PAUSE = "localhost/pause:1"
BUSYBOX = "localhost/busybox:1"

COMMANDS = {PAUSE: ["sleep", "inf"], BUSYBOX: ["sh"]}
APPLETS = ("sh", "sleep", "cat", "env", "ls", "test", "true", "false", "echo", "head", "stat")


def add(tar, name, content=b"", **fields):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    for field, value in fields.items():
        setattr(entry, field, value)
    tar.addfile(entry, io.BytesIO(content))


def busybox_layer(busybox):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        add(tar, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
        add(tar, "bin", type=tarfile.DIRTYPE, mode=0o755)
        add(tar, "bin/busybox", busybox.read_bytes(), mode=0o755)
        for applet in APPLETS:
            add(tar, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
    return layer.getvalue()


def image_config(layer, command):
    machine = platform.machine()
    return {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "config": {"Env": ["PATH=/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }


def write_archive(path, busybox):
    """`busybox` must be linked statically: the images hold nothing else."""
    layer = busybox_layer(busybox)
    manifest = []
    with tarfile.open(path, "w") as tar:
        add(tar, "layer.tar", layer)
        for number, (image, command) in enumerate(COMMANDS.items()):
            config = f"config-{number}.json"
            add(tar, config, json.dumps(image_config(layer, command)).encode())
            manifest.append({"Config": config, "RepoTags": [image], "Layers": ["layer.tar"]})
        add(tar, "manifest.json", json.dumps(manifest).encode())
    return path
