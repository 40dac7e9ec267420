"""1,000 brokers roll at 10%, and so does a Deployment of 1,000, on the same stand-in kubelets."""

import concurrent.futures
import contextlib
import time

from tests.harness import stand_in
from tests.harness.api import ApiError, Watch
from tests.harness.lab import echo, name_of, pod_broker, uid
from tests.harness.waiting import eventually

PODS = 1000
PLANE = {"controllers": "deployment,replicaset"}


class Kubelets:
    """Each Pod is Ready as soon as it exists. Being on no node, it goes once it is deleted."""

    def __init__(self, lab):
        self.lab = lab
        self.ready = {}  # the image, by the Pod's uid
        self.pool = concurrent.futures.ThreadPoolExecutor(8)
        lab.cleanup.callback(Watch(lab.api, "pods", lab.namespace, self.on_event).stop)

    def start(self, pod):
        with contextlib.suppress(ApiError):
            self.lab.patch("pods", f"{name_of(pod)}/status", {"status": stand_in.running(pod)})

    def on_event(self, event):
        pod = event["object"]
        if event["type"] == "ADDED":
            self.pool.submit(self.start, pod)
        elif event["type"] == "DELETED":
            self.ready.pop(uid(pod), None)
        elif pod["status"]["phase"] == "Running":
            self.ready[uid(pod)] = pod["spec"]["containers"][0]["image"]

    def seconds_until_all_run(self, image):
        began = time.perf_counter()
        eventually(lambda: [*self.ready.values()].count(image) == PODS, timeout=900)
        return time.perf_counter() - began


def roll_deployment(lab, kubelets):
    def template(image):
        return {"metadata": {"labels": {"app": "x"}}, "spec": pod_broker(image)["brokerPodSpec"]}

    spec = {
        "replicas": PODS,
        "selector": {"matchLabels": {"app": "x"}},
        "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "10%"}},
        "template": template("plain:1"),
    }
    lab.api.create("deployments", lab.namespace, {"metadata": {"name": "x"}, "spec": spec})
    eventually(lambda: lab.get("deployments", "x")["status"]["availableReplicas"] == PODS, 600)

    lab.patch("deployments", "x", {"spec": {"template": template("plain:2")}})
    return kubelets.seconds_until_all_run("plain:2")


def roll_brokers(lab, kubelets):
    lab.controller()
    lab.agent("a", "--debug-echo-shared=false")
    rollout = {"maxUnavailable": "10%", "minReadySeconds": 0}
    lab.configure(handler=echo(*map(str, range(PODS))), brokerSpec=pod_broker(), rollout=rollout)
    eventually(lambda: lab.get("configurations", "cam")["status"]["readyInstances"] == PODS, 600)

    lab.edit(brokerSpec=pod_broker("broker:2"))
    return kubelets.seconds_until_all_run("broker:2")


def measure(lab):
    kubelets = Kubelets(lab)
    theirs = roll_deployment(lab, kubelets)
    ours = roll_brokers(lab, kubelets)
    yield (
        f"A roll of {PODS} brokers at 10%",
        f"{ours:.1f} s, {ours / theirs:.2f} times a Deployment's {theirs:.1f} s",
        "at most 1.5 times",
        ours <= 1.5 * theirs,
    )
