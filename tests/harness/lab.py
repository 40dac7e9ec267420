"""One test's namespace, Nodes and daemons. At its end every daemon must still be running, and must
exit cleanly: that is where the sanitizers have their say."""

import contextlib
import datetime
import itertools
import json
import re
import subprocess

from tests.harness import stand_in
from tests.harness.api import ApiError, Watch, condition
from tests.harness.control_plane import REPOSITORY, SYSTEM
from tests.harness.daemons import Agent, Controller, program
from tests.harness.plugin_host import PluginHost
from tests.harness.processes import Process
from tests.harness.waiting import eventually

WRITES = ("create", "update", "patch", "delete")
NAMESPACES = (f"lab-{number}" for number in itertools.count())


def pod_broker(image="broker:1", **spec):
    return {"brokerPodSpec": {"containers": [{"name": "main", "image": image}], **spec}}


def job_broker(image="broker:1", **spec):
    pod = {**pod_broker(image)["brokerPodSpec"], "restartPolicy": "Never"}
    return {"brokerJobSpec": {"template": {"spec": pod}, **spec}}


def echo(*descriptions):
    return {"name": "debugEcho", "discoveryDetails": json.dumps({"descriptions": descriptions})}


def static(*devices):
    return {"name": "static", "discoveryDetails": json.dumps({"devices": devices})}


def udev(*rules, **details):
    return {"name": "udev", "discoveryDetails": json.dumps({"udevRules": rules, **details})}


def uid(resource):
    return resource["metadata"]["uid"]


def name_of(resource):
    return resource["metadata"]["name"]


def seconds(timestamp):
    return datetime.datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()


def without_lease_warning(text):
    return re.sub(r"warning: no controller holds the Lease .*\n", "", text)


def check_condition(resource, kind, status, reason, parts):
    found = condition(resource, kind)
    assert found, f"no {kind} in {resource.get('status')}"
    assert (found["status"], found["reason"]) == (status, reason), found
    assert all(part in found["message"] for part in parts), found
    assert found["observedGeneration"] == resource["metadata"]["generation"]
    return resource


class Lab:
    def __init__(self, plane, directory, owns_plane=False, namespace=None):
        """`namespace` is one that exists."""
        self.owns_plane = owns_plane
        self.plane = plane
        self.api = plane.api
        self.directory = directory
        self.namespace = namespace or next(NAMESPACES)
        self.daemons = []
        self.nodes = set()
        self.cleanup = contextlib.ExitStack()
        if not namespace:
            self.api.create("namespaces", None, {"metadata": {"name": self.namespace}})
        self.copy_roles()

    def copy_roles(self):
        """Each test keeps its Leases apart, so the shipped Roles must hold there too."""
        for plural in ("roles", "rolebindings"):
            for item in self.api.list(plural, SYSTEM):
                self.api.create(
                    plural, self.namespace, {**item, "metadata": {"name": name_of(item)}}
                )
        self.wait_allowed("vigla-agent", "create", "leases", "coordination.k8s.io")
        self.wait_allowed("vigla-controller", "create", "leases", "coordination.k8s.io")

    def wait_allowed(self, account, verb, plural, group="", namespace=None, name=""):
        what = {"verb": verb, "resource": plural, "group": group, "name": name}
        spec = {
            "user": f"system:serviceaccount:{SYSTEM}:{account}",
            "resourceAttributes": {**what, "namespace": namespace or self.namespace},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.api.request("POST", path, {"spec": spec})["status"]["allowed"])

    def open_to_agents(self, name, namespace=None):
        """Applies the example that lets agents read a Secret or ConfigMap."""
        example = (REPOSITORY / "deploy/secret-access.yaml").read_text()
        text = example.replace("camera-login", name).replace("-properties", f"-{name}")
        self.plane.kubectl("apply", "-n", namespace or self.namespace, "-f-", stdin=text)
        self.wait_allowed("vigla-agent", "get", "secrets", namespace=namespace, name=name)

    def secret(self, name, **values):
        """Creates or changes one that agents may read."""
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.kubectl("apply", "-f-", stdin=json.dumps({**body, "stringData": values}))
        self.open_to_agents(name)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        # Last in, first out; and one that fails skips no other.
        with contextlib.ExitStack() as steps:
            if not self.owns_plane:
                steps.callback(self.remove_objects)
            steps.callback(self.cleanup.close)
            for daemon in filter(Process.is_running, self.daemons):
                steps.callback(daemon.stop)

        for daemon in self.daemons:
            log = daemon.log()
            assert "Sanitizer" not in log and "runtime error" not in log, log[-6000:]
            assert daemon.popen.returncode in (0, -9), log[-6000:]
            assert daemon.was_stopped, f"it exited: {log[-6000:]}"

    def remove_objects(self):
        # Daemons watch all namespaces, so the next test must find none of this.
        for plural in ("configurations", "instances", "jobs", "services", "pods"):
            options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            self.api.delete(plural, self.namespace, **options)
        for node in self.nodes:
            with contextlib.suppress(ApiError):
                self.api.delete("nodes", None, node)

    # Setting up

    def node(self, name, **labels):
        self.nodes.add(name)
        return self.plane.add_node(name, labels)

    def ensure_node(self, name):
        with contextlib.suppress(ApiError):
            self.node(name)

    def set_node_ready(self, name, ready):
        status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
        self.api.patch("nodes", None, f"{name}/status", {"status": status})

    def run(self, daemon):
        self.daemons.append(daemon)
        return daemon.start()

    def controller(self, *flags, name="vigla-controller", **options):
        usual = [f"--namespace={self.namespace}", "--settle-time=0", "--leader-elect=false"]
        return self.run(Controller(self.plane, self.directory, [*usual, *flags], name, **options))

    def agent(self, node, *flags, add_node=True, **options):
        if add_node and node not in self.nodes:
            self.node(node)
        flags = [f"--namespace={self.namespace}", *flags]
        return self.run(Agent(self.plane, self.directory, node, flags, **options))

    def agent_with_kubelet(self, node, *flags, **options):
        """An agent, and a stand-in for the gRPC side of its kubelet."""
        kubelet = self.cleanup.enter_context(PluginHost())
        return self.agent(node, *flags, kubelet_directory=kubelet.directory, **options), kubelet

    def kubelet(self, behaviour=stand_in.running):
        kubelet = stand_in.StandIn(self.api, self.namespace, behaviour)
        self.cleanup.callback(kubelet.stop)
        return kubelet

    def configure(self, name="cam", handler=None, **spec):
        body = {
            "apiVersion": "akri.sh/v0",
            "kind": "Configuration",
            "metadata": {"name": name},
            "spec": {"discoveryHandler": handler or echo("foo0"), **spec},
        }
        return self.api.create("configurations", self.namespace, body)

    def edit(self, name="cam", **spec):
        return self.patch("configurations", name, {"spec": spec})

    def user_pod(self, name, node, resource, has_controller=True):
        """A user's own Pod on a stand-in's node. A ConfigMap poses as its controller."""
        container = {"name": "main", "image": "user:1", "resources": {"limits": {resource: "1"}}}
        metadata = {"name": name}
        if has_controller:
            owner = self.api.create("configmaps", self.namespace, {"metadata": {"name": name}})
            reference = {"apiVersion": "v1", "kind": "ConfigMap", "controller": True}
            metadata["ownerReferences"] = [{**reference, "name": name, "uid": uid(owner)}]
        spec = {"nodeName": node, "containers": [container]}
        return self.api.create("pods", self.namespace, {"metadata": metadata, "spec": spec})

    # Looking

    def get(self, plural, name):
        return self.api.get(plural, self.namespace, name)

    def list(self, plural):
        return self.api.list(plural, self.namespace)

    def names(self, plural):
        return sorted(map(name_of, self.list(plural)))

    def uids(self, plural):
        return {name_of(item): uid(item) for item in self.list(plural)}

    def patch(self, plural, name, body):
        return self.api.patch(plural, self.namespace, name, body)

    def delete(self, plural, name, **options):
        return self.api.delete(plural, self.namespace, name, **options)

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl("-n", self.namespace, *arguments, **options)

    def plugin_command(self, *arguments):
        kubeconfig = f"--kubeconfig={self.plane.kubeconfigs['admin']}"
        return [program("kubectl-vigla"), kubeconfig, "-n", self.namespace, *arguments]

    def vigla(self, *arguments, code=0, stdin=None, with_lease_warning=False):
        """Runs the kubectl plugin, and returns what it printed. Most tests hold no election."""
        command = self.plugin_command(*arguments)
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=90)
        assert result.returncode == code, result.stdout + result.stderr
        errors = result.stderr if with_lease_warning else without_lease_warning(result.stderr)
        return result.stdout + errors

    def annotate(self, plural, name, **values):
        annotations = {f"vigla/{key}": value for key, value in values.items()}
        namespace = None if plural == "nodes" else self.namespace
        self.api.patch(plural, namespace, name, {"metadata": {"annotations": annotations}})

    def broker_nodes(self):
        return sorted(pod["spec"].get("nodeName", "") for pod in self.list("pods"))

    def instances(self, configuration="cam"):
        everything = self.list("instances")
        return [item for item in everything if item["spec"]["configurationName"] == configuration]

    def instance(self, configuration="cam"):
        instances = self.instances(configuration)
        assert len(instances) == 1, instances
        return instances[0]

    def usage(self, configuration="cam"):
        return self.instance(configuration)["spec"]["deviceUsage"]

    def record(self, plural):
        """A list that gets every watch event from now on."""
        events = []
        self.cleanup.callback(Watch(self.api, plural, self.namespace, events.append).stop)
        return events

    def requests(self, plural, verbs=WRITES):
        """What Vigla has asked of the API server in this namespace, refused or not."""
        needle = f'"namespace":"{self.namespace}"'
        with self.plane.audit_log.open() as log:
            entries = [json.loads(line) for line in log if needle in line and line.endswith("\n")]
        return [
            entry
            for entry in entries
            if entry["objectRef"]["resource"] == plural and entry["verb"] in verbs
        ]

    # Waiting

    def wait_instance(self, kind, status, reason, *parts, of="cam"):
        return eventually(lambda: check_condition(self.instance(of), kind, status, reason, parts))

    def wait_ready(self, of="cam"):
        return self.wait_instance("Ready", "True", "AllConditionsTrue", of=of)

    def wait_configuration(self, kind, status, reason, *parts, of="cam"):
        return eventually(
            lambda: check_condition(self.get("configurations", of), kind, status, reason, parts)
        )

    def wait_started(self, *parts, of="cam"):
        return self.wait_configuration("Started", "True", "DiscoveryHandlerStarted", *parts, of=of)

    def wait_members(self, healthy, in_grace=(), of="cam"):
        def reached():
            instance = self.instance(of)
            status = instance["status"]
            assert sorted(status["healthyNodes"]) == sorted(healthy)
            assert sorted(row["node"] for row in status.get("gracePeriods", [])) == sorted(in_grace)
            assert sorted(instance["spec"]["nodes"]) == sorted([*healthy, *in_grace])
            assert status["observedGeneration"] == instance["metadata"]["generation"]
            return instance

        return eventually(reached)

    def wait_holders(self, *pods):
        eventually(
            lambda: sorted(row["pod"] for row in self.instance()["status"].get("holders", []))
            == sorted(pods)
        )

    def wait_event(self, reason, part=""):
        return eventually(
            lambda: [
                event
                for event in self.list("events")
                if event["reason"] == reason and part in event["message"]
            ]
        )

    def wait_probes(self, states, of="cam"):
        """`states` has each row's, by (node, probe). Returns the rows' messages."""

        def reached():
            rows = self.instance(of)["status"].get("probes", [])
            assert {(row["node"], row["name"]): row["state"] for row in rows} == states
            return [{(row["node"], row["name"]): row["message"] for row in rows}]

        return eventually(reached)[0]

    def wait_heartbeats(self, node, count):
        """Lets time pass by a running agent's own clock, to show that something does not happen."""
        seen = set()

        def enough():
            seen.add(self.get("leases", f"vigla-agent-{node}")["spec"]["renewTime"])
            return len(seen) > count

        eventually(enough, timeout=60)
