"""What the chart renders, and the commands of its hooks. tests/helm runs it on real nodes."""

import json
import os
import subprocess

import pytest
import yaml

from tests.harness import helm as helms
from tests.harness.control_plane import REPOSITORY, SYSTEM
from tests.harness.daemons import program
from tests.harness.waiting import eventually

DEPLOY = REPOSITORY / "deploy"
CHART = DEPLOY / "chart"
VARIATIONS = {
    "debug-echo": "agent.debugEcho=true",
    "exec-probes": "agent.execProbes=true",
    "k0s": "distribution=k0s",
    "microk8s": "distribution=microk8s",
    "node-dns": "agent.nodeDNS=true",
    "openshift": "distribution=openshift",
    "prometheus": "prometheus.enabled=true",
}
HANDLER = {"name": "udev", "discoveryDetails": "udevRules: ['KERNEL==\"{{ é }}\"']\n"}


@pytest.fixture(params=helms.VERSIONS)
def helm(request, tmp_path):
    return helms.Helm(request.param, tmp_path)


def render(helm, *flags, values=None, namespace=SYSTEM, **options):
    command = ["template", "any-name", CHART, "-n", namespace, "--kube-version=1.30.0", "-f-"]
    return helm(*command, *flags, stdin=json.dumps(values or {}), **options)


def objects(text):
    items = filter(None, yaml.safe_load_all(text))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


def test_generated_manifests_are_current(tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "HELM": helms.locate()}
    subprocess.run([DEPLOY / "scripts/generate", tmp_path / "made"], env=environment, check=True)

    def made(root):
        texts = {path.relative_to(root): path.read_text() for path in root.rglob("*.yaml")}
        return {path: text for path, text in texts.items() if text.startswith("# Made from")}

    assert made(DEPLOY) == made(tmp_path / "made") != {}, "run make generate"


def test_the_chart_is_clean_and_has_the_programs_version(helm):
    helm("lint", "--strict", "--kube-version=1.30.0", CHART)
    version = subprocess.check_output([program("vigla-agent"), "--version"], text=True).split()[1]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize("name", sorted(path.name for path in (DEPLOY / "components").iterdir()))
def test_a_value_does_what_the_component_does(helm, programs, name):
    def comparable(text):
        found = {
            (kind, name): item
            for (kind, name), item in objects(text).items()
            if kind not in ("Namespace", "CustomResourceDefinition") and name != "vigla-check"
        }
        # A patch moves the volumes that it names.
        volumes = found["DaemonSet", "vigla-agent"]["spec"]["template"]["spec"]["volumes"]
        volumes.sort(key=lambda volume: volume["name"])
        # Kustomize adds empty lines to folded text.
        for (kind, _), item in found.items():
            if kind == "ValidatingAdmissionPolicy":
                for row in item["spec"].get("variables", []) + item["spec"]["validations"]:
                    row["expression"] = row["expression"].split()
        return found

    kustomize = [programs["kubectl"], "kustomize", DEPLOY / "overlays" / name]
    ours = render(helm, "--no-hooks", f"--set={VARIATIONS[name]}")
    assert comparable(ours) == comparable(subprocess.check_output(kustomize))


def test_every_value_arrives_in_a_namespace_that_looks_like_a_number(helm, plane):
    taint = {"key": "site", "operator": "Exists"}
    values = {
        "image": {"repository": "example.com:5000/a/vigla", "digest": "sha256:" + "0" * 64},
        "imagePullSecrets": [{"name": "login"}],
        "agent": {"tolerations": [], "kubeletDir": "/data/kubelet/", "extraArgs": ["--x=a: b"]},
        "controller": {"tolerations": [taint], "resources": {"limits": {"memory": "1Gi"}}},
        "secretAccess": [{"names": ["a"]}, {"namespace": "123", "names": ["b", "a"]}],
        "configurations": [{"name": "007", "spec": {"discoveryHandler": HANDLER}}],
    }
    text = render(helm, "--set=image.pullPolicy=Always", values=values, namespace="123")
    found = objects(text)
    agent = found["DaemonSet", "vigla-agent"]["spec"]["template"]["spec"]
    others = [
        found["Deployment", "vigla-controller"]["spec"]["template"]["spec"],
        found["Job", "vigla-crds"]["spec"]["template"]["spec"],
        found["Pod", "vigla-check"]["spec"],
    ]

    assert SYSTEM not in text
    for pod in (agent, *others):
        assert pod["imagePullSecrets"] == [{"name": "login"}]
        assert pod["containers"][0]["image"] == "example.com:5000/a/vigla@sha256:" + "0" * 64
        assert pod["containers"][0]["imagePullPolicy"] == "Always"
    for pod in others:
        assert taint in pod["tolerations"]
        assert pod["containers"][0]["resources"]["limits"] == {"cpu": "1", "memory": "1Gi"}
    assert agent["tolerations"] == [] and agent["containers"][0]["args"][-1] == "--x=a: b"
    assert "/data/kubelet/pod-resources" in str(agent["volumes"])
    assert found["Role", "vigla-agent-secret-access"]["rules"][0]["resourceNames"] == ["a", "b"]
    assert found["Configuration", "007"]["spec"] == {"discoveryHandler": HANDLER}

    plane.kubectl(
        "apply", "-f-", stdin="{apiVersion: v1, kind: Namespace, metadata: {name: '123'}}"
    )
    assert "Warning" not in plane.kubectl("apply", "--dry-run=server", "-f-", stdin=text)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"agent": {"debugecho": True}}, "debugecho"),
        ({"distribution": "k9s"}, "distribution"),
        ({"image": {"repository": "example.com/vigla:1"}}, "repository"),
        ({"secretAccess": [{"names": []}]}, "names"),
        ({"configurations": [{"name": "cam", "spec": {}}]}, "discoveryHandler"),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, values, named):
    assert named in render(helm, values=values, succeeds=False)


def plugin(lab, *arguments, stdin=None):
    command = lab.plugin_command(*arguments)
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def test_apply_crds_stores_what_kubectl_would(own_lab, tmp_path):
    lab = own_lab

    def specs():
        return [crd["spec"] for crd in lab.api.list("customresourcedefinitions")]

    wanted = specs()
    lab.plane.kubectl("delete", "crd", "histories.devices.vigla")
    no_status = [{"op": "remove", "path": "/spec/versions/0/subresources"}]
    lab.api.patch("customresourcedefinitions", None, "instances.akri.sh", no_status)
    for fault in ("has no resource histories", "The CRD of instances has no status"):
        eventually(lambda fault=fault: fault in plugin(lab, "check")[1])

    hook = objects(render(helms.Helm(helms.NEWEST, tmp_path)))["ConfigMap", "vigla-crds"]
    crds = hook["data"]["crds.yaml"]
    code, output = plugin(lab, "apply-crds", "-f-", stdin=crds + "---\nkind: Secret\n")
    assert code == 2 and "expected a CustomResourceDefinition" in output
    assert len(specs()) == 3

    code, output = plugin(lab, "apply-crds", "-f-", stdin=crds)
    assert (code, output.count("Applied the CRD")) == (0, 4)
    assert specs() == wanted


def test_check_names_each_fault_of_an_install(own_lab):
    lab = own_lab

    def faults(namespace=SYSTEM, *flags):
        code, output = plugin(lab, "check", "-n", namespace, *flags)
        assert code == int("FAULT" in output), output
        return "\n".join(line for line in output.splitlines() if line.startswith("FAULT"))

    assert "No controller holds the Lease" in faults() and "No agent is registered" in faults()
    assert faults("elsewhere").count("is for the agents of another namespace") == 3

    lab.controller(f"--namespace={SYSTEM}", "--leader-elect=true")
    agent = lab.agent("a", f"--namespace={SYSTEM}", "--lease-duration=3s")
    assert faults(SYSTEM, "--timeout=30s") == ""

    metadata = {"name": "stuck", "labels": {"app.kubernetes.io/name": "vigla-agent"}}
    spec = {"containers": [{"name": "agent", "image": "vigla:1"}]}
    lab.api.create("pods", SYSTEM, {"metadata": metadata, "spec": spec})
    waiting = {"reason": "ImagePullBackOff", "message": "no such image"}
    container = {"name": "agent", "image": "vigla:1", "state": {"waiting": waiting}}
    lab.api.patch("pods", SYSTEM, "stuck/status", {"status": {"containerStatuses": [container]}})
    lab.plane.kubectl("delete", "validatingadmissionpolicy", "vigla-agent-inquiries")
    agent.kill()

    eventually(lambda: "The agent on a has stopped" in faults())
    assert "no such image" in faults() and "vigla-agent-inquiries does not exist" in faults()
