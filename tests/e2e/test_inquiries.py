"""`kubectl vigla devices` and `try`, which ask the agents, and `why` on a user's Pod."""

import json
import signal
import subprocess

from tests.harness import dry
from tests.harness.lab import echo, name_of, pod_broker, static, udev
from tests.harness.needs import needs_namespaces
from tests.harness.usb import emulated, two_adapters
from tests.harness.waiting import eventually


def manifest(handler, **spec):
    body = dry.configuration("", {})
    return json.dumps({**body, "spec": {"discoveryHandler": handler, **spec}})


def start_agent(lab, node, **options):
    agent = lab.agent(node, **options)
    eventually(lambda: lab.get("leases", f"vigla-agent-{node}"))
    return agent


def try_it(lab, handler, *flags, code=0, **spec):
    return lab.vigla("try", "-f", "-", *flags, stdin=manifest(handler, **spec), code=code)


def assert_nothing_is_stored(lab):
    for plural in ("inquiries", "configurations", "instances", "pods", "services"):
        assert lab.list(plural) == []


@needs_namespaces
def test_the_rule_that_devices_prints_finds_its_device(lab):
    start_agent(lab, "node-a", **emulated(lab, two_adapters()))

    text = lab.vigla("devices", "node-a")
    assert "/dev/ttyACM0 (tty, USB port 1-10)" in text and "idVendor      067b" in text

    devices = json.loads(lab.vigla("devices", "node/node-a", "-o", "json"))["devices"]
    assert len(devices) == 4
    for device in devices:
        output = try_it(lab, udev(device["rule"]), "--node=node-a")
        assert dry.values(output, "UDEV_DEVNODE")["cam"] == [device["node"]]

    output = try_it(lab, udev('SUBSYSTEM=="tty", ATTRS{idVendor}=="067B"'), "--node=node-a")
    assert "ttyACM0, whose idVendor is 067b, not 067B" in output
    assert "no agent is alive on node-z" in lab.vigla("devices", "node-z", code=1)
    assert_nothing_is_stored(lab)


def test_try_runs_on_the_selected_nodes_and_checks_the_broker(lab):
    for node, site in (("node-a", "north"), ("node-b", "north"), ("node-c", "south")):
        lab.node(node, site=site)
        start_agent(lab, node)
    north = {"nodeSelector": {"site": "north"}}
    handler = static({"id": "sink", "path": "/dev/null"}, {"id": "stick", "path": "/dev/none"})

    output = try_it(lab, handler, brokerSpec=pod_broker(), **north)
    assert "accepts its broker Pod" in output and "not seen: stick: /dev/none: no such" in output
    assert [f"finds 1 device on node-{n}" in output for n in "abc"] == [True, True, False]

    output = try_it(lab, handler, code=1, brokerSpec=pod_broker(hostNetwrk=True), **north)
    assert "refuses its broker Pod" in output and "hostNetwrk" in output
    assert "spec.capacity" in try_it(lab, handler, code=1, capacity=-1, **north)
    assert "fails on node-a: cam: InvalidDiscoveryDetails" in try_it(
        lab, static({}), code=1, **north
    )
    assert "spec.nodeSelector" in try_it(lab, handler, code=1, nodeSelector={"site": "west"})
    assert_nothing_is_stored(lab)


def test_an_inquiry_reads_only_the_secrets_of_its_own_namespace(lab):
    start_agent(lab, "node-a")
    secret = {"metadata": {"name": f"login-{lab.namespace}"}, "stringData": {"key": "hunter2"}}
    lab.api.create("secrets", "default", secret)
    lab.open_to_agents(name_of(secret), "default")
    reference = {"secretKeyRef": {"name": name_of(secret), "key": "key"}}
    handler = {**echo("foo0"), "discoveryProperties": [{"name": "p", "valueFrom": reference}]}
    configuration = json.loads(manifest(handler))
    configuration["metadata"]["namespace"] = "default"

    inquiry = {
        "apiVersion": "devices.vigla/v1",
        "kind": "Inquiry",
        "metadata": {"name": "q", "labels": {"node.vigla/node-a": ""}},
        "spec": {"node": "node-a", "configuration": configuration},
    }
    lab.api.create("inquiries", lab.namespace, inquiry)
    lab.cleanup.callback(lab.delete, "inquiries", "q")
    answer = eventually(lambda: lab.get("inquiries", "q").get("status"))
    assert "PropertyNotFound" in answer["lines"][0] and lab.namespace in answer["lines"][0]


def test_an_agent_that_does_not_answer_leaves_nothing_behind(lab):
    agent = start_agent(lab, "node-a")
    agent.send(signal.SIGSTOP)
    try:
        assert "has not answered within 1s" in lab.vigla(
            "devices", "node-a", "--timeout=1s", code=1
        )

        with subprocess.Popen(lab.plugin_command("devices", "node-a")) as plugin:
            eventually(lambda: lab.list("inquiries"))
            plugin.send_signal(signal.SIGINT)
        assert plugin.returncode == 1
    finally:
        agent.send(signal.SIGCONT)
    assert_nothing_is_stored(lab)


def pending_pod(lab, name, resource):
    container = {"name": "main", "image": "x", "resources": {"limits": {resource: "1"}}}
    pod = {"metadata": {"name": name}, "spec": {"containers": [container]}}
    lab.api.create("pods", lab.namespace, pod)
    said = f"0/1 nodes are available: 1 Insufficient {resource}. preemption: no."
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    lab.patch("pods", f"{name}/status", {"status": {"conditions": [{**refusal, "message": said}]}})


def test_why_names_the_pod_that_holds_the_slot(lab):
    lab.controller()
    _, kubelet = lab.agent_with_kubelet("node-a")
    lab.configure()
    name = name_of(lab.wait_ready())
    kubelet.plugin(name).allocate(f"{name}-0")
    kubelet.in_use[name] = [f"{name}-0"]
    (holder,) = eventually(lambda: lab.instance()["status"].get("holders"))
    assert holder.pop("revision")
    assert holder == {"slot": f"{name}-0", "node": "node-a", "namespace": "namespace", "pod": "pod"}
    assert "for Pod namespace/pod" in lab.vigla("tree")

    pending_pod(lab, "by-instance", f"akri.sh/{name}")
    pending_pod(lab, "by-pool", "akri.sh/cam")
    pending_pod(lab, "by-typo", "akri.sh/kam")
    for pod in ("by-instance", "pod/by-pool"):
        assert "namespace/pod holds on node-a.\n  Fix:   end that Pod" in lab.vigla("why", pod)
    assert "No Instance or Configuration is named kam" in lab.vigla("why", "by-typo")
    assert "no Configuration, Instance, device or Pod" in lab.vigla("why", "nothing", code=1)

    kubelet.in_use.clear()
    eventually(lambda: not lab.instance()["status"].get("holders"))


def test_every_command_warns_while_no_controller_leads(own_lab):
    lab, warning = own_lab, "warning: no controller holds the Lease"
    start_agent(lab, "node-a")
    lab.configure()
    commands = ["tree", "nodes", "why cam", "history", "devices node-a", "drain node-a"]
    for command in commands:
        assert lab.vigla(*command.split(), with_lease_warning=True).count(warning) == 1

    controller = lab.controller("--leader-elect=true", "--leader-lease-duration=2s")
    eventually(lambda: warning not in lab.vigla("tree", with_lease_warning=True))
    controller.kill()
    eventually(lambda: warning in lab.vigla("tree", with_lease_warning=True))
