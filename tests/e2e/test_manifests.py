"""deploy/, on a real API server. tests/nodes runs the workloads."""

import os
import re
import subprocess
from functools import partial

import pytest
import yaml

from tests.harness import binaries
from tests.harness.control_plane import REPOSITORY, SYSTEM
from tests.harness.lab import pod_broker, uid
from tests.harness.waiting import eventually

DEPLOY = REPOSITORY / "deploy"
COMPONENTS = sorted(path.name for path in (DEPLOY / "components").iterdir())
KEPT_KINDS = {"CustomResourceDefinition", "Namespace"}
FOREIGN_APIS = ("monitoring.coreos.com/v1", "security.openshift.io/v1")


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

    known = [item for item in manifests.values() if item["apiVersion"] not in FOREIGN_APIS]
    answer = plane.kubectl("apply", "--dry-run=server", "-f-", stdin=yaml.safe_dump_all(known))
    assert "Warning" not in answer


@pytest.mark.parametrize("name", ["k0s", "microk8s"])
def test_device_plugins_stay_when_the_kubelets_folder_moves(plane, name):
    manifests = objects(plane.kubectl("kustomize", DEPLOY / "overlays" / name))
    volumes = pod_spec(manifests, "DaemonSet", "vigla-agent")["volumes"]
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in volumes}
    assert paths["device-plugins"] == "/var/lib/kubelet/device-plugins"
    assert name in paths["pod-resources"]


def test_a_viewer_reads_and_no_namespace_role_writes(lab):
    lab.configure()
    # The plane's cache is from before the CRDs.
    get_all = ("get", "all", "-o=name", f"--cache-dir={lab.directory / 'cache'}")
    for role in ("view", "edit", "admin"):
        lab.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        assert "akri.sh/cam" in eventually(partial(lab.kubectl, *get_all, f"--as={role}"))

        rights = lab.kubectl("auth", "can-i", "--list", f"--as={role}").splitlines()
        verbs = {line.rsplit("[", 1)[1] for line in rights if "akri.sh" in line}
        assert verbs == {"get list watch]"}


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
    if binaries.KUBERNETES_MINOR == "1.30":
        # It binds no token to a Node, and an unbound one must not be handed out instead.
        administer(lab.plane, "deploy/scripts/node-kubeconfig", "a", check=False)
        return

    kubeconfig = lab.directory / "agent.kubeconfig"
    kubeconfig.write_text(administer(lab.plane, "deploy/scripts/node-kubeconfig", "a"))
    lab.agent("a", f"--kubeconfig={kubeconfig}")
    impostor = lab.agent("b", f"--kubeconfig={kubeconfig}")
    lab.configure()

    eventually(lambda: "this token is for node a" in impostor.log())
    eventually(lambda: lab.instance()["status"]["healthyNodes"] == ["a"])


def test_another_manager_takes_over_and_undeploy_keeps_what_is_the_users(own_lab):
    lab = own_lab
    administer(lab.plane, "make", "deploy", "IMAGE=example.com/vigla:1")
    manifests = administer(lab.plane, "make", "manifests", "IMAGE=example.com/vigla:1")
    lab.plane.kubectl("apply", "--server-side", "--field-manager=other", "-f-", stdin=manifests)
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
    kinds = ",".join({kind for kind, _ in objects(manifests)} - KEPT_KINDS)
    ours = "--selector=app.kubernetes.io/part-of=vigla"
    names = "-o=jsonpath={.items[*].metadata.name}"
    assert lab.plane.kubectl("get", kinds, "-A", ours, names) == ""
    eventually(lambda: "akri.sh" not in str(lab.api.get("clusterroles", None, "view")["rules"]))

    lab.plane.kubectl("delete", "-f", REPOSITORY / "crds", "--timeout=60s")
    eventually(lambda: not lab.list("pods"), timeout=90)
