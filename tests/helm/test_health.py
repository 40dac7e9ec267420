"""How other tools read the status. Helm 4 waits by kstatus, the library that Flux uses."""

import json
import subprocess

import pytest

from tests.harness import stand_in
from tests.harness.control_plane import REPOSITORY
from tests.harness.helm import Helm
from tests.harness.lab import echo, pod_broker
from tests.harness.waiting import eventually
from tests.helm import argocd


def test_kstatus_takes_only_a_ready_configuration_for_ready(lab):
    chart = lab.directory / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: site, version: 1.0.0}")
    helm = Helm("4", lab.directory, lab.plane)

    def release(handler, succeeds):
        configuration = {
            "apiVersion": "akri.sh/v0",
            "kind": "Configuration",
            "metadata": {"name": "cam"},
            "spec": {"discoveryHandler": handler},
        }
        (chart / "templates/cam.yaml").write_text(json.dumps(configuration))
        wait = ["--wait=watcher", f"--timeout={60 if succeeds else 3}s"]
        command = ["upgrade", "--install", "-n", lab.namespace, "site", chart, *wait]
        output = helm(*command, succeeds=succeeds)
        assert succeeds or "InProgress" in output

    release(echo("one"), succeeds=False)
    controller = lab.controller()
    lab.agent("a")
    release(echo("one"), succeeds=True)
    release({"name": "typo"}, succeeds=False)
    release(echo("one"), succeeds=True)

    # Ready is still True, but of the last spec.
    controller.stop()
    release({"name": "typo"}, succeeds=False)


def test_argo_cd(lab):
    if not argocd.program():
        pytest.skip("Argo CD's command comes from conda-forge, and there is no micromamba or conda")

    labels = {"app.kubernetes.io/part-of": "argocd"}
    lab.api.create(
        "configmaps", lab.namespace, {"metadata": {"name": "argocd-cm", "labels": labels}}
    )
    patch = f"--patch-file={REPOSITORY / 'deploy/argocd-health.yaml'}"
    settings = lab.directory / "argocd-cm.yaml"
    settings.write_text(lab.kubectl("patch", "configmap", "argocd-cm", patch, "-o=yaml"))

    def health(plural):
        (item,) = lab.list(plural)
        (lab.directory / "object.json").write_text(json.dumps(item))
        command = [argocd.program(), "admin", "settings", "resource-overrides", "health"]
        command += [lab.directory / "object.json", f"--argocd-cm-path={settings}"]
        return subprocess.check_output(command, env={"HOME": lab.directory}, text=True)

    def wait_health(status, words, plurals=("configurations", "instances")):
        def has_it(plural):
            output = health(plural)
            assert f"STATUS: {status}" in output and words in output, output
            return True

        eventually(lambda: lab.list(plurals[-1]) and all(map(has_it, plurals)))

    lab.configure(brokerSpec=pod_broker())
    wait_health("Progressing", "Waiting for Vigla's controller", ["configurations"])

    lab.controller()
    agent = lab.agent("a")
    wait_health("Progressing", "BrokerNotReady", ["configurations"])
    wait_health("Progressing", "waiting to be scheduled", ["instances"])

    lab.kubelet(stand_in.running)
    wait_health("Healthy", "")

    lab.edit(brokerSpec=pod_broker("broker:2"), rollout={"minReadySeconds": 3600})
    lab.wait_configuration("BrokersUpdated", "False", "RolloutInProgress")
    lab.wait_configuration("Ready", "True", "AllConditionsTrue")
    wait_health("Progressing", "", ["configurations"])

    agent.unplug()
    wait_health("Degraded", "To fix:")
