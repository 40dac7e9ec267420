"""deploy/, on a real API server. tests/nodes runs the workloads."""

import os
import re
import subprocess

import pytest
import yaml

from tests.cluster.control_plane import REPOSITORY, SYSTEM
from tests.cluster.waiting import eventually
from tests.e2e.lab import pod_broker, uid

DEPLOY = REPOSITORY / "deploy"
COMPONENTS = sorted(path.name for path in (DEPLOY / "components").iterdir())


def administer(plane, *command, check=True):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": plane.directory,
        "KUBECONFIG": plane.kubeconfigs["admin"],
        "KUBECTL": plane.programs["kubectl"],
    }
    result = subprocess.run(
        command, cwd=REPOSITORY, env=environment, capture_output=True, text=True
    )
    assert (result.returncode == 0) == check, result.stderr
    return result.stdout if check else result.stderr


def objects(text):
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text)}


def pod_spec(manifests, kind, name):
    return manifests[kind, name]["spec"]["template"]["spec"]


def test_manifests_take_an_image_and_components(plane):
    plain = administer(plane, "make", "manifests")
    assert objects(plain) == objects(plane.kubectl("kustomize", DEPLOY))

    image = "registry.example.com:5000/edge/vigla@sha256:" + "0" * 64
    text = administer(plane, "make", "manifests", f"IMAGE={image}", "WITH=k0s debug-echo")
    assert re.findall(r"image: (.*)", text) == [image, image]
    assert "/var/lib/k0s/kubelet/pod-resources" in text and "--enable-debug-echo" in text
    assert "Choose from: debug-echo" in administer(plane, "make", "deploy", "WITH=k9s", check=False)


@pytest.mark.parametrize("name", COMPONENTS)
def test_each_overlay_changes_something_and_is_accepted(plane, name):
    manifests = objects(plane.kubectl("kustomize", DEPLOY / "overlays" / name))
    assert manifests != objects(plane.kubectl("kustomize", DEPLOY))

    known = [item for item in manifests.values() if "coreos.com" not in item["apiVersion"]]
    answer = plane.kubectl("apply", "--dry-run=server", "-f-", stdin=yaml.safe_dump_all(known))
    assert "Warning" not in answer


def test_the_operators_rules_are_those_that_promtool_checks():
    wrapped = yaml.safe_load((DEPLOY / "components/prometheus/alerts.yaml").read_text())
    assert wrapped["spec"] == yaml.safe_load((DEPLOY / "alerts.yaml").read_text())


def test_pod_security(lab):
    manifests = objects(lab.plane.kubectl("kustomize", DEPLOY))
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    lab.api.patch("namespaces", None, lab.namespace, {"metadata": {"labels": labels}})

    def attempt(*workload):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}}
        text = yaml.safe_dump({**pod, "spec": pod_spec(manifests, *workload)})
        try:
            return lab.kubectl("create", "--dry-run=server", "-f-", stdin=text)
        except AssertionError as refusal:
            return str(refusal)

    eventually(lambda: "violates PodSecurity" in attempt("DaemonSet", "vigla-agent"))
    assert "pod/trial created" in attempt("Deployment", "vigla-controller")

    (agent,) = pod_spec(manifests, "DaemonSet", "vigla-agent")["containers"]
    assert agent["securityContext"] == {
        "privileged": False,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_a_node_credential_serves_its_own_node_only(lab):
    lab.node("a")
    kubeconfig = lab.directory / "agent.kubeconfig"
    kubeconfig.write_text(administer(lab.plane, "deploy/scripts/node-kubeconfig", "a"))
    lab.agent("a", f"--kubeconfig={kubeconfig}")
    impostor = lab.agent("b", f"--kubeconfig={kubeconfig}")
    lab.configure()

    eventually(lambda: "this token is for node a" in impostor.log())
    eventually(lambda: lab.instance()["status"]["healthyNodes"] == ["a"])


def test_undeploy_keeps_what_is_the_users(own_lab):
    lab = own_lab
    administer(lab.plane, "make", "deploy", "IMAGE=example.com/vigla:1")
    assert lab.api.get("daemonsets", SYSTEM, "vigla-agent")
    daemons = lab.controller(), lab.agent("a")
    lab.kubelet()
    lab.configure(brokerSpec=pod_broker())
    kept = uid(lab.wait_ready()), lab.uids("pods")
    for daemon in daemons:
        daemon.stop()

    administer(lab.plane, "make", "undeploy")
    administer(lab.plane, "make", "undeploy")
    assert (uid(lab.instance()), lab.uids("pods")) == kept
    kinds = "clusterroles,clusterrolebindings,priorityclasses,validatingadmissionpolicies,all"
    ours = "--selector=app.kubernetes.io/part-of=vigla"
    assert lab.plane.kubectl("get", kinds, "-A", ours) == "No resources found\n"

    lab.plane.kubectl("delete", "-f", REPOSITORY / "crds", "--timeout=60s")
    eventually(lambda: not lab.list("pods"), timeout=90)
