"""`make demo`: the main job, on a real control plane."""

import argparse
import contextlib
import json
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.harness import binaries, stand_in
from tests.harness.api import condition
from tests.harness.control_plane import REPOSITORY, ControlPlane
from tests.harness.daemons import Agent, Controller, program
from tests.harness.waiting import eventually

NODES = ("node-a", "node-b", "node-c")
EXAMPLES = REPOSITORY / "deploy" / "examples"
GRACE = "10s"


class Demo:
    def __init__(self, directory, programs, cleanup):
        self.cleanup = cleanup
        self.started = time.monotonic()
        self.say("Starting a real etcd, kube-apiserver and kube-controller-manager on loopback.")
        self.plane = ControlPlane(directory, programs)
        self.api = self.plane.api
        cleanup.callback(self.plane.stop)
        self.plane.start()
        for node in NODES:
            self.plane.add_node(node, {"example.com/sensors": str(node == "node-a").lower()})

        self.say(
            f"Starting vigla-controller (grace period {GRACE}) and a vigla-agent for each of\n"
            f"{', '.join(NODES)}. There is no kubelet: a STAND-IN writes the status of the\n"
            "broker Pods, and no container runs."
        )
        self.kubelet = stand_in.StandIn(self.api, "default")
        cleanup.callback(self.kubelet.stop)
        flags = [f"--grace-period={GRACE}", "--settle-time=4s"]
        quick = ["--lease-duration=4s", "--discovery-interval=1s"]
        self.agents = [Agent(self.plane, directory, node, quick) for node in NODES]
        for daemon in (Controller(self.plane, directory, flags), *self.agents):
            cleanup.callback(daemon.kill)
            daemon.start()

    def say(self, text):
        bold, plain = ("\033[1m", "\033[0m") if sys.stdout.isatty() else ("", "")
        text = text.replace("\n", "\n" + " " * 9)
        print(f"\n{bold}== {time.monotonic() - self.started:3.0f} s {text}{plain}", flush=True)

    def kubectl(self, command, first_line="", last_line=None):
        """Prints the command and its output, or the part of that between two lines."""
        lines = self.plane.kubectl(*shlex.split(command)).splitlines()
        first = next(i for i, line in enumerate(lines) if line.startswith(first_line))
        last = lines.index(last_line) if last_line else len(lines)
        print(f"\n$ kubectl {command}", *(["..."] if first else []), *lines[first:last], sep="\n")
        sys.stdout.flush()

    def vigla(self, command):
        print(f"\n$ kubectl vigla {command}", flush=True)
        kubeconfig = f"--kubeconfig={self.plane.kubeconfigs['admin']}"
        subprocess.run([program("kubectl-vigla"), kubeconfig, *command.split()], check=True)

    def apply(self, example):
        print(f"\n$ kubectl apply -f deploy/examples/{example}")
        print(self.plane.kubectl("apply", "-f", EXAMPLES / example), end="")

    def instances(self, configuration):
        listed = self.api.list("instances", "default")
        return [item for item in listed if item["spec"]["configurationName"] == configuration]

    def wait_for(self, configuration, reason, healthy_nodes, in_grace=0):
        def reached():
            instance = self.instances(configuration)[0]
            status = instance["status"]
            counts = len(status["healthyNodes"]), len(status.get("gracePeriods", []))
            ready = condition(instance, "Ready")
            matches = ready.get("reason") == reason and counts == (healthy_nodes, in_grace)
            return matches and instance["metadata"]["name"]

        def summed_up():
            ready = condition(self.api.get("configurations", "default", configuration), "Ready")
            return ready and (ready["status"] == "True") == (reason == "AllConditionsTrue")

        return eventually(lambda: summed_up() and reached())

    def wait_for_event(self, reason):
        eventually(lambda: self.api.list("events", "default", fieldSelector=f"reason={reason}"))

    def describe_status(self, name):
        self.kubectl(f"describe instance {name}", "Status:", "Events:")

    def show_local_device(self):
        self.say("A real device: udev finds this machine's /dev/urandom, on node-a only.")
        self.apply("udev.yaml")
        name = self.wait_for("random", "AllConditionsTrue", 1)
        self.kubectl("get instances -o wide")
        self.kubectl(f"describe instance {name}", "Spec:", "Status:")

    def show_shared_device(self):
        self.say("A shared device, made up by debugEcho: three nodes see it, two get a broker.")
        self.apply("debug-echo.yaml")
        eventually(lambda: len(self.api.list("pods", "default")) == 2)
        name = self.wait_for("camera", "AllConditionsTrue", 3)
        self.kubectl("get instances -o wide")
        self.kubectl("get pods,services -l controller=akri.sh")
        self.vigla("tree")
        return name

    def show_broker_failure(self, name):
        self.say("A broker starts to crash (the stand-in says so).")
        victim = self.api.list("pods", "default")[0]["metadata"]["name"]
        self.kubelet.behave(
            lambda pod: (
                stand_in.crash_looping if pod["metadata"]["name"] == victim else stand_in.running
            )(pod)
        )
        self.wait_for("camera", "BrokerNotReady", 3)
        self.vigla("tree --unready")
        self.describe_status(name)

        self.say("It recovers.")
        self.kubelet.behave(stand_in.running)
        self.wait_for("camera", "AllConditionsTrue", 3)
        self.kubectl("get instances")

    def show_drain(self):
        node = self.api.list("pods", "default")[0]["spec"]["nodeName"]
        self.say(f"{node} is due for maintenance. Its broker moves to the node that has none.")
        self.vigla(f"drain node/{node}")
        eventually(lambda: len(self.api.list("pods", "default")) == 2)
        self.wait_for("camera", "AllConditionsTrue", 3)
        self.vigla("nodes")
        self.vigla(f"uncordon node/{node}")
        return next(agent for agent in self.agents if agent.node == node)

    def show_loss_and_return(self, name, idle):
        self.say(f"{idle.node}, which has no broker, loses the device. Nothing is torn down.")
        idle.unplug()
        self.wait_for("camera", "AllConditionsTrue", 2, in_grace=1)
        self.vigla("tree camera")

        self.say("Every node loses it. The Instance and its brokers wait out the grace period.")
        for agent in self.agents:
            agent.unplug()
        self.wait_for("camera", "GracePeriod", 0, in_grace=3)
        self.describe_status(name)

        self.say("It returns: the same Instance, and the same Pods.")
        for agent in self.agents:
            agent.plug()
        self.wait_for("camera", "AllConditionsTrue", 3)
        self.kubectl("get instances,pods")
        self.wait_for_event("DeviceReturned")
        self.kubectl(f"describe instance {name}", "Events:")

    def show_expiry(self):
        self.say(f"Now it is gone for good. Waiting {GRACE} for the grace period to end.")
        for agent in self.agents:
            agent.unplug()
        eventually(lambda: not self.instances("camera") and not self.api.list("pods", "default"))
        eventually(
            lambda: self.api.get("configurations", "default", "camera")["status"]["instances"] == 0
        )
        self.wait_for_event("InstanceDeleted")
        self.kubectl("get configurations,instances,pods")
        self.kubectl("describe configuration camera", "Events:")

    def show_missing_camera(self):
        self.say("Two cameras at fixed addresses, played by sockets. One of them is switched off.")
        dock, gate = (socket.create_server(("127.0.0.1", 0), backlog=4096) for _ in range(2))
        self.cleanup.callback(gate.close)
        entries = [
            {"id": name, "tcp": f"127.0.0.1:{server.getsockname()[1]}"}
            for name, server in (("dock", dock), ("gate", gate))
        ]
        handler = {"name": "static", "discoveryDetails": json.dumps({"devices": entries})}
        spec = {"discoveryHandler": handler, "gracePeriodSeconds": 2}
        yard = {"apiVersion": "akri.sh/v0", "kind": "Configuration", "metadata": {"name": "yard"}}
        self.api.create("configurations", "default", {**yard, "spec": spec})

        def status():
            return self.api.get("configurations", "default", "yard")["status"]

        eventually(lambda: status()["readyDevices"] == "2/2")
        dock.close()
        eventually(lambda: status()["instances"] == 1 and status()["missingDevices"])
        eventually(lambda: self.api.get("histories", "default", "yard"))
        self.say("Its grace period is over and its Instance is gone. The status still tells of it.")
        self.kubectl("get configurations")
        self.vigla("why dock")
        self.vigla("history --since 12h")

    def keep_running(self):
        for agent in self.agents:
            agent.plug()
        self.say("The cluster keeps running until you press Ctrl-C. In another terminal:")
        print(f"\nexport KUBECONFIG={self.plane.kubeconfigs['admin']}")
        folders = Path(self.plane.programs["kubectl"]).parent, program("kubectl-vigla").parent
        print(f"export PATH={':'.join(map(str, folders))}:$PATH")
        print(f"echo OFFLINE > {self.agents[0].availability}   # node-a loses the camera")
        print(f"\nLogs are in {self.plane.directory}.", flush=True)
        while True:
            signal.pause()


def interrupt(number, frame):
    # A second signal must not cut the clean-up short.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    raise KeyboardInterrupt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="run on until interrupted")
    keep = parser.parse_args().keep
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)

    try:
        programs = binaries.locate()
        with contextlib.ExitStack() as cleanup:
            directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vigla-demo-"))
            demo = Demo(Path(directory), programs, cleanup)
            demo.show_local_device()
            name = demo.show_shared_device()
            demo.show_broker_failure(name)
            demo.show_loss_and_return(name, demo.show_drain())
            demo.show_expiry()
            demo.show_missing_camera()
            if keep:
                demo.keep_running()
        demo.say("Done, and cleaned up. `make demo KEEP=1` leaves the cluster running.")
    except KeyboardInterrupt:
        print("\nStopped, and cleaned up.")
        return 0 if keep else 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
