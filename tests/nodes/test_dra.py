"""DRA with the real scheduler, kubelets and runtime."""

import contextlib

import yaml

from tests.harness import dra
from tests.harness.api import ApiError, is_ready
from tests.harness.control_plane import REPOSITORY
from tests.harness.devices import TAP_NUMBERS, Port, broker
from tests.harness.images import BUSYBOX
from tests.harness.lab import name_of, udev, uid
from tests.harness.waiting import eventually
from tests.nodes.test_devices import SLOT, lab

__all__ = ["lab"]

STICK = udev('SUBSYSTEM=="macvtap"')
SHOW = "set -e; exec 3<$UDEV_DEVNODE; stat -c '%n %a %u %g %t' $UDEV_DEVNODE; env; exec sleep inf"


def create_pod(lab, name, spec):
    return lab.api.create("pods", lab.namespace, {"metadata": {"name": name}, "spec": spec})


def wait_running(lab, name):
    eventually(lambda: is_ready(lab.get("pods", name)), timeout=60)
    return lab.get("pods", name)


def end_pods(lab):
    """A Pod cannot end without its driver, so this must come before the agents stop."""
    lab.delete("configurations", "cam")
    with contextlib.suppress(ApiError):
        lab.patch("deployments", "user", {"spec": {"replicas": 0}})
    eventually(lambda: not lab.delete("pods", None) or not lab.list("pods"), timeout=60)
    eventually(lambda: not dra.slices(lab) and not dra.classes(lab))
    for node in lab.machines.values():
        eventually(lambda node=node: not [*node.path("/run/cdi").glob("*")])


def test_a_broker_gets_its_stick_the_same_way_across_a_change_of_allocation(lab):
    port, number = Port(lab, "node-a"), next(TAP_NUMBERS)
    lab.agent_on("node-a")
    lab.configure(handler=STICK, brokerSpec=broker(script=SHOW))
    port.plug(number)

    def shown(pod):
        return eventually(
            lambda: "PATH=" in lab.output(pod) and sorted(lab.output(pod).split("\n"))
        )

    plain = lab.wait_pod()
    expected = shown(plain)
    lab.edit(allocation="DRA")
    claiming = lab.wait_pod(but_not=uid(plain))
    assert claiming["spec"]["resourceClaims"]
    assert shown(claiming) == expected and f"UDEV_DEVNODE=/dev/tap{number}" in expected
    lab.wait_holders(name_of(claiming))
    lab.wait_ready()
    assert f"for Pod {lab.namespace}/{name_of(claiming)}" in lab.vigla("tree")

    lab.edit(allocation="DevicePlugin")
    assert shown(lab.wait_pod(but_not=uid(claiming))) == expected
    end_pods(lab)


def test_the_example_picks_one_camera_of_three_and_why_explains_the_rest(lab):
    lab.agent_on("node-a")
    example = (REPOSITORY / "deploy/examples/dra/cameras.yaml").read_text()
    example = example.replace(".default.", f".{lab.namespace}.").replace("busybox:1.37", BUSYBOX)
    lab.kubectl("apply", "-f-", stdin=example.replace("cameras", "cam"))
    viewer = wait_running(lab, "viewer")
    assert lab.output(viewer) == "watching rtsp://192.0.2.12/live\n"
    assert "has slot 0 of Instance" in lab.vigla("why", "viewer")

    *_, pod = yaml.safe_load_all(example)
    create_pod(lab, "second", pod["spec"])
    create_pod(
        lab, "picky", dra.claiming_pod_spec(lab, selector=f'{dra.ATTRIBUTES}.zone == "roof"')
    )
    eventually(lambda: "Taken: by Pod" in lab.vigla("why", "second"))
    said = eventually(lambda: "Free:" in lab.vigla("why", "picky") and lab.vigla("why", "picky"))
    assert 'zone == "roof"' in said and "zone=front" in said

    lab.delete("pods", "viewer", gracePeriodSeconds=1)
    wait_running(lab, "second")
    lab.delete("pods", "second", gracePeriodSeconds=1)
    end_pods(lab)


def test_twelve_pods_on_three_nodes_never_hold_more_than_three_slots(lab, cluster):
    with cluster.extra_node("node-c"):
        agents = [lab.agent_on(name) for name in lab.machines]
        claims = lab.record("resourceclaims")
        lab.configure(allocation="DRA", capacity=3)
        eventually(lambda: dra.offering_nodes(lab) == sorted(lab.machines))
        spec = dra.claiming_pod_spec(lab)
        for number in range(12):
            selector = {"kubernetes.io/hostname": sorted(lab.machines)[number % 3]}
            create_pod(lab, f"user-{number}", {**spec, "nodeSelector": selector})

        served = []
        while len(served) < 12:

            def three_running():
                running = [pod for pod in lab.list("pods") if is_ready(pod)]
                prepared = [
                    f for n in lab.machines.values() for f in n.path("/run/cdi").glob("*.json")
                ]
                return len(running) >= 3 and [(running, prepared)]

            ((running, prepared),) = eventually(three_running, timeout=90)
            assert len(running) == len(prepared) == 3
            lab.wait_holders(*map(name_of, running))
            served += running
            for pod in running:
                lab.delete("pods", name_of(pod), gracePeriodSeconds=1)
            eventually(lambda ended=running: not {*map(name_of, ended)} & {*lab.names("pods")}, 60)

        allocated = set()
        for event in claims:
            has_slot = event["type"] != "DELETED" and "allocation" in event["object"]["status"]
            (allocated.add if has_slot else allocated.discard)(uid(event["object"]))
            assert len(allocated) <= 3
        assert {pod["spec"]["nodeName"] for pod in served} == {*lab.machines}
        end_pods(lab)
        agents[-1].stop()


def test_restarts_and_a_reboot_lose_nothing(lab):
    node, agent = lab.machines["node-a"], lab.agent_on("node-a")
    lab.configure(allocation="DRA")
    spec = dra.claiming_pod_spec(lab, as_choice=True)
    create_pod(lab, "holder", spec)
    wait_running(lab, "holder")
    create_pod(lab, "rival", spec)
    lab.wait_holders("holder")
    published, usage = dra.slices(lab), lab.usage()
    instances = lab.record("instances")

    node.restart_kubelet()
    for daemon in (agent, lab.daemons[0]):
        daemon.kill()
        daemon.start()
    lab.wait_heartbeats("node-a", 3)
    assert dra.slices(lab) == published
    assert lab.get("pods", "holder")["status"]["containerStatuses"][0]["restartCount"] == 0

    agent.kill()
    node.power_off()
    node.run("rm", "-r", "/run/cdi")
    node.power_on()
    agent.start()
    eventually(
        lambda: lab.get("pods", "holder")["status"]["containerStatuses"][0]["restartCount"] == 1,
        timeout=120,
    )
    assert "DEBUG_ECHO_DESCRIPTION=foo0" in lab.output(wait_running(lab, "holder"))
    assert all(event["object"]["spec"]["deviceUsage"] == usage for event in instances)
    assert usage[SLOT] and not lab.get("pods", "rival")["spec"].get("nodeName")
    end_pods(lab)


def test_a_deployment_follows_its_stick_and_a_drain_evicts_it(lab):
    ports = {name: Port(lab, name) for name in lab.machines}
    for name in ports:
        lab.agent_on(name)
    workloads = {"onDeviceLost": "Evict"}
    lab.configure(handler=STICK, allocation="DRA", gracePeriodSeconds=2, workloads=workloads)
    ports["node-a"].plug(next(TAP_NUMBERS))
    lab.deploy(dra.claiming_pod_spec(lab, script=SHOW))
    old = lab.wait_pod()
    lab.wait_holders(name_of(old))

    ports["node-a"].unplug()
    ports["node-b"].plug(next(TAP_NUMBERS))
    new = lab.wait_pod(but_not=uid(old))
    assert new["spec"]["nodeName"] == "node-b"
    lab.wait_event("WorkloadEvicted")

    lab.wait_holders(name_of(new))
    assert f"{name_of(new)} evicted" in lab.vigla(
        "drain", f"instance/{name_of(lab.instance())}", "--evict"
    )
    (waiting,) = eventually(lambda: [pod for pod in lab.list("pods") if uid(pod) != uid(new)])
    eventually(lambda: "No device is on offer" in lab.vigla("why", name_of(waiting)))
    end_pods(lab)
