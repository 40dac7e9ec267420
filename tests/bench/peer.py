"""Akri's own programs, from the folder that PEER_BIN names."""

import os
from pathlib import Path

from tests.harness.plugin_host import PluginHost
from tests.harness.processes import Process, free_port
from tests.harness.waiting import eventually

FOLDER = os.environ.get("PEER_BIN")
ABSENT = "not measured: PEER_BIN names no folder of Akri's binaries"

# A /sys that shows this network's devices, and the kubelet where Akri insists on it.
MOUNTS = "mount -t sysfs none /sys && mount -t tmpfs none /var/lib && ln -s {} /var/lib/kubelet"


def on_own_machine(kubelet):
    return [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'{MOUNTS.format(kubelet.directory)} && exec "$@"',
        "-",
    ]


def start(lab, handler):
    """Returns its controller, agent and handler, and the kubelet. Start it last: it runs on."""
    kubelet = lab.cleanup.enter_context(PluginHost())
    environment = {
        "KUBECONFIG": str(lab.plane.kubeconfigs["admin"]),
        "AGENT_NODE_NAME": "a",
        "DISCOVERY_HANDLERS_DIRECTORY": str(kubelet.directory),
        "DEBUG_ECHO_INSTANCES_SHARED": "true",
    }

    def run(name):
        command = [*on_own_machine(kubelet), Path(FOLDER) / name]
        own = {**environment, "METRICS_PORT": str(free_port())}
        process = Process(f"akri-{name}", command, lab.directory, own).start()
        lab.cleanup.callback(process.kill)
        return process

    controller, agent = run("controller"), run("agent")
    eventually((kubelet.directory / "agent-registration.sock").exists)
    return controller, agent, run(f"{handler}-discovery-handler"), kubelet
