"""A STAND-IN for the scheduler and the kubelets. It runs nothing: it binds Pods to the node that
they are pinned to, writes the status that a kubelet would, and finishes their deletion."""

import contextlib
import http.client
import threading

from tests.harness.api import ApiError, Watch, condition, path_of


def containers(pod, **fields):
    common = {"imageID": "", "ready": False, "restartCount": 0}
    return [
        {"name": container["name"], "image": container["image"], **common, **fields}
        for container in pod["spec"]["containers"]
    ]


def status(phase, ready, statuses, **more):
    conditions = [{"type": "Ready", "status": str(ready)}]
    return {"phase": phase, "conditions": conditions, "containerStatuses": statuses, **more}


# Each behaviour gives a Pod's status. None leaves it unscheduled.


def running(pod):
    return status("Running", True, containers(pod, ready=True, state={"running": {}}))


def starting(pod):
    state = {"waiting": {"reason": "ContainerCreating"}}
    return status("Pending", False, containers(pod, state=state))


def crash_looping(pod):
    state = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}}
    last = {"terminated": {"exitCode": 3, "reason": "Error"}}
    return status("Running", False, containers(pod, state=state, lastState=last, restartCount=2))


def missing_image(pod):
    state = {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}}
    return status("Pending", False, containers(pod, state=state))


def succeeded(pod):
    return status("Succeeded", False, containers(pod, state={"terminated": {"exitCode": 0}}))


def shut_down(pod):
    """A node that shuts down in order stops a Pod whose containers then exit with 0."""
    said = {"message": "Pod was terminated in response to imminent node shutdown."}
    disruption = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    ended = succeeded(pod)
    conditions = [*ended["conditions"], {**disruption, **said}]
    return {**ended, **said, "reason": "Terminated", "conditions": conditions}


def failed(pod):
    return status("Failed", False, containers(pod, state={"terminated": {"exitCode": 7}}))


def rejected(pod):
    reason = {"reason": "UnexpectedAdmissionError", "message": "Allocate failed"}
    return status("Failed", False, [], **reason)


def unscheduled(pod):
    return None


def named_nodes(pod, operator):
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    fields = required["nodeSelectorTerms"][0]["matchFields"] if required else []
    return [field["values"][0] for field in fields if field["operator"] == operator]


class StandIn:
    def __init__(self, api, namespace, behaviour=running):
        self.api = api
        self.namespace = namespace
        self.behaviour = behaviour
        self.stuck_nodes = set()  # where deletions never finish
        self.written = {}
        self.stopping = False
        self.news = threading.Event()
        self.watch = self._watch()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _watch(self):
        return Watch(self.api, "pods", self.namespace, lambda event: self.news.set())

    def behave(self, behaviour):
        self.behaviour = behaviour
        self.news.set()

    def stop(self):
        self.stopping = True
        self.news.set()
        self.thread.join()
        self.watch.stop()

    def _run(self):
        while not self.stopping:
            self.news.clear()
            with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
                if not self.watch.thread.is_alive():
                    self.watch = self._watch()
                for pod in self.api.list("pods", self.namespace):
                    self._tend(pod)
            self.news.wait(timeout=1)

    def _bind(self, pod):
        name = pod["metadata"]["name"]
        nodes = named_nodes(pod, "In") or [n["metadata"]["name"] for n in self.api.list("nodes")]
        node = next((node for node in nodes if node not in named_nodes(pod, "NotIn")), None)
        if not node:
            return
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        self.api.request("POST", path_of("pods", self.namespace, f"{name}/binding"), binding)

    def _tend(self, pod):
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        if pod["metadata"].get("deletionTimestamp"):
            if pod["spec"].get("nodeName") not in self.stuck_nodes:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                self.api.delete("pods", self.namespace, name, **options)
            return

        wanted = self.behaviour(pod)
        if not wanted or pod["status"]["phase"] in ("Succeeded", "Failed"):
            return
        if not pod["spec"].get("nodeName"):
            self._bind(pod)
        elif self.written.get(uid) != wanted or not condition(pod, "Ready"):
            patch = {"metadata": {"uid": uid}, "status": wanted}
            self.api.patch("pods", self.namespace, f"{name}/status", patch)
            self.written[uid] = wanted
