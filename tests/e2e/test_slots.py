"""The device plugin, against a stand-in kubelet. tests/nodes has it on real ones."""

import concurrent.futures
import contextlib
import time

import grpc
import pytest

from tests.harness.lab import Lab, echo, udev, uid
from tests.harness.needs import PRIVATE_MOUNTS, needs_namespaces
from tests.harness.plugin_host import PluginHost
from tests.harness.proxies import through_tunnel
from tests.harness.waiting import eventually

INSTANCE = "cam-8120fe"
SLOTS = [f"{INSTANCE}-{number}" for number in range(5)]
UNSHARED = "--debug-echo-shared=false"


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return caught.value.details()


def test_instance_resource(lab):
    _, first = lab.agent_with_kubelet("a")
    agent, second = lab.agent_with_kubelet("b")
    lab.configure(capacity=2, brokerProperties={"SITE": "north"})
    here, there = first.plugin(INSTANCE), second.plugin(INSTANCE)
    assert here.options[2] == [1]
    assert here.devices == dict.fromkeys(SLOTS[:2], "Healthy")
    eventually(lambda: (here.prefer(), there.prefer()) == ([SLOTS[0]], [SLOTS[1]]))

    assert here.allocate(SLOTS[1]).variables == {
        "DEBUG_ECHO_DESCRIPTION": "foo0",
        "DEBUG_ECHO_DESCRIPTION_8120FE": "foo0",
        "SITE": "north",
        "SITE_8120FE": "north",
    }
    assert lab.usage() == {SLOTS[1]: "a"}
    assert here.prefer() == [SLOTS[1]], "a slot that is held and idle comes first"
    eventually(lambda: there.healthy() == [SLOTS[0]])
    assert "held by node a" in refusal(there.allocate, SLOTS[1])
    assert "not one of the 2 slots" in refusal(there.allocate, SLOTS[0], SLOTS[2])
    eventually(lambda: lab.usage() == {SLOTS[1]: "a"})

    # Granting it again writes nothing, and follows edits.
    lab.edit(brokerProperties={"SITE": None})
    eventually(lambda: "SITE" not in here.allocate(SLOTS[1]).variables)

    lab.edit(capacity=1)
    eventually(lambda: list(here.devices) == [SLOTS[0]])
    assert lab.usage() == {SLOTS[1]: "a"}
    agent.unplug()
    eventually(lambda: there.devices == {SLOTS[0]: "Unhealthy"})
    assert "does not see the device" in refusal(there.allocate, SLOTS[0])


def test_device_nodes_reach_the_container(lab):
    _, kubelet = lab.agent_with_kubelet("node-a")
    lab.configure("akri-udev", udev('KERNEL=="null"', permissions="rw"))

    grant = kubelet.plugin("akri-udev-2a91a0").allocate("akri-udev-2a91a0-0")
    assert grant.devices == [("/dev/null", "/dev/null", "rw")]


def test_configuration_resource(lab):
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(handler=echo("left", "right"), capacity=2)
    pool = kubelet.plugin("cam")
    eventually(lambda: pool.healthy() == ["cam-0", "cam-1"])

    def cameras(grant):
        return sorted(value for key, value in grant.variables.items() if key[-7] == "_")

    (first,) = cameras(pool.allocate("cam-0"))
    eventually(lambda: pool.healthy() == ["cam-0", "cam-1", "cam-2"])
    assert cameras(pool.allocate("cam-0")) == [first]

    # One answer for each container; and one that asks for two gets two devices.
    both, single = pool.allocate_containers(["cam-1", "cam-2"], ["cam-3"])
    assert cameras(both) == ["left", "right"]
    assert cameras(single) != [first]
    holders = [value for item in lab.instances() for value in item["spec"]["deviceUsage"].values()]
    assert sorted(holders) == [f"C:cam-{number}:a" for number in range(4)]
    assert "held by this node, a, as cam-0" in refusal(pool.allocate, "cam-4")

    for item in lab.instances():
        eventually(lambda item=item: kubelet.plugin(item["metadata"]["name"]).healthy() == [])
    assert cameras(pool.allocate(*pool.prefer(2))) == ["left", "right"]


def test_twenty_agents_race_for_five_slots(lab):
    lab.controller()
    nodes = [f"n{number:02}" for number in range(20)]
    kubelets = [lab.agent_with_kubelet(node)[1] for node in nodes]
    lab.configure(capacity=5)
    lab.wait_members(nodes)
    history = lab.record("instances")

    refusals = []

    def grab(number):
        # Half go through each kind of resource.
        name, wanted = (INSTANCE, SLOTS[number % 5]) if number % 2 else ("cam", "cam-0")
        plugin = kubelets[number].plugin(name)
        try:
            return bool(plugin.allocate(wanted))
        except grpc.RpcError as error:
            refusals.append(error.details())
            return False

    with concurrent.futures.ThreadPoolExecutor(20) as threads:
        winners = [
            node for node, won in zip(nodes, threads.map(grab, range(20)), strict=True) if won
        ]

    assert all("held by node" in text for text in refusals), refusals
    final = lab.usage()
    assert sorted(final) == SLOTS
    assert sorted(holder.split(":")[-1] for holder in final.values()) == winners
    eventually(lambda: history[-1]["object"]["spec"]["deviceUsage"] == final)
    for event in history:
        assert event["object"]["spec"]["deviceUsage"].items() <= final.items()


def test_release_waits_twenty_seconds_and_for_a_readable_list(lab):
    lab.controller()
    _, readable = lab.agent_with_kubelet("a")
    _, unreadable = lab.agent_with_kubelet("b")
    dropped, left = lab.agent_with_kubelet("c")
    lab.configure(capacity=4, gracePeriodSeconds=0)
    lab.wait_members(["a", "b", "c"])
    unreadable.stop_pod_resources()
    lab.wait_started("from b", "pod-resources/kubelet.sock cannot be read")

    unreadable.plugin(INSTANCE).allocate(SLOTS[2])
    readable.in_use[INSTANCE] = [SLOTS[0]]
    began = time.monotonic()
    readable.plugin(INSTANCE).allocate(SLOTS[0], SLOTS[1])
    left.plugin(INSTANCE).allocate(SLOTS[3])
    dropped.unplug()
    lab.wait_members(["a", "b"])

    eventually(lambda: len(lab.usage()) < 4, timeout=60)
    assert time.monotonic() - began >= 20
    eventually(lambda: lab.usage() == {SLOTS[0]: "a", SLOTS[2]: "b"})
    eventually(lambda: "node.vigla/c" not in lab.instance()["metadata"]["labels"])
    eventually(lambda: not left.sockets())


def test_slots_in_use_are_claimed_again_before_anything_is_offered(lab):
    agent, kubelet = lab.agent_with_kubelet("a")
    lab.configure(capacity=3)
    kubelet.plugin(INSTANCE).allocate(SLOTS[0])
    kubelet.plugin("cam").allocate("cam-0")
    kubelet.in_use = {INSTANCE: [SLOTS[0]], "cam": ["cam-0"]}
    before = lab.instance()

    lab.delete("instances", INSTANCE)
    eventually(
        lambda: uid(lab.instance()) != uid(before) and lab.usage() == before["spec"]["deviceUsage"]
    )

    agent.kill()
    stale = kubelet.sockets()
    kubelet.plugins.clear()
    lab.delete("instances", INSTANCE)
    agent.start()
    assert kubelet.plugin(INSTANCE).healthy() == [SLOTS[0], SLOTS[2]]
    eventually(lambda: lab.usage() == before["spec"]["deviceUsage"])
    assert not stale & kubelet.sockets()


def test_allocate_while_the_api_server_is_away(lab):
    tunnel, kubeconfig = through_tunnel(lab, "vigla-agent")
    _, shared = lab.agent_with_kubelet("a", kubeconfig, "--lease-duration=4s")
    kubeconfig = tunnel.flag(lab, "vigla-agent", "b")
    _, unshared = lab.agent_with_kubelet("b", kubeconfig, "--lease-duration=4s", UNSHARED)
    lab.configure(capacity=2)
    shared.plugin(INSTANCE).allocate(SLOTS[0])
    (own,) = eventually(lambda: set(lab.names("instances")) - {INSTANCE})
    unshared.plugin(own)

    tunnel.refusing = True
    tunnel.cut()
    assert shared.plugin(INSTANCE).allocate(SLOTS[0]).variables
    assert unshared.plugin(own).allocate(f"{own}-0").variables
    unshared.in_use[own] = [f"{own}-0"]
    assert "cannot be recorded" in refusal(shared.plugin(INSTANCE).allocate, SLOTS[1])
    assert lab.get("instances", own)["spec"]["deviceUsage"] == {}

    tunnel.refusing = False
    eventually(lambda: lab.get("instances", own)["spec"]["deviceUsage"] == {f"{own}-0": "b"})
    lab.wait_heartbeats("a", 2)
    assert lab.get("instances", INSTANCE)["spec"]["deviceUsage"] == {SLOTS[0]: "a"}


def test_controller_frees_the_slots_of_dead_nodes(lab):
    lab.controller()
    agent, first = lab.agent_with_kubelet("a", "--lease-duration=2s")
    _, second = lab.agent_with_kubelet("b")
    lab.agent("c")
    lab.configure(capacity=2)
    first.plugin(INSTANCE).allocate(SLOTS[0])
    second.plugin("cam").allocate("cam-0")

    agent.kill()
    lab.wait_members(["b", "c"], in_grace=["a"])
    assert len(lab.usage()) == 2, "on a Ready node, Pods go on using their slots"
    lab.set_node_ready("a", False)
    eventually(lambda: lab.usage() == {SLOTS[1]: "C:cam-0:b"})
    lab.api.delete("nodes", None, "b")
    eventually(lambda: lab.usage() == {})
    lab.wait_event("SlotFreed", "its Node was deleted")


def test_allocate_the_moment_the_plugin_registers(lab):
    agent, kubelet = lab.agent_with_kubelet("a")
    grants = []

    def allocate_at_once(resource, plugin):
        if resource == f"akri.sh/{INSTANCE}":
            grants.append(plugin.allocate(SLOTS[0]))

    kubelet.on_register = allocate_at_once
    lab.configure(brokerProperties={"SITE": "north"})
    eventually(lambda: len(grants) == 1)
    agent.stop()
    agent.start()
    eventually(lambda: len(grants) == 2)
    assert [len(grant.variables) for grant in grants] == [4, 4]


def test_failed_registrations_leave_no_socket(lab):
    lab.controller()
    agent, kubelet = lab.agent_with_kubelet("a")
    kubelet.refusals_left = 10**6
    lab.configure()
    lab.wait_started("does not take the device plugin: not now \u2014 100% busy")

    kubelet.refusals_left = 0
    sockets = {kubelet.plugin(name).socket_path.name for name in ("cam", INSTANCE)}
    assert kubelet.sockets() == sockets

    lab.delete("configurations", "cam")
    eventually(lambda: not kubelet.sockets())
    lab.configure()
    eventually(lambda: len(kubelet.sockets()) == 2)
    agent.stop()
    assert not kubelet.sockets()


def test_a_new_kubelet_is_not_kept_waiting_by_the_back_off_against_the_old(lab):
    lab.controller()
    _, kubelet = lab.agent_with_kubelet("a")
    kubelet.refusals_left = 10**6
    lab.configure()
    lab.wait_started("does not take the device plugin")

    # At the full back-off, this many refusals would take over half a minute.
    kubelet.stop_registry()
    kubelet.refusals_left = 40
    kubelet.start_registry()
    eventually(lambda: kubelet.refusals_left <= 0, timeout=25)
    kubelet.plugin(INSTANCE)


def test_kubelet_that_comes_late_or_hangs_up(lab):
    lab.controller()
    kubelet = lab.cleanup.enter_context(PluginHost())
    kubelet.stop_registry()
    (kubelet.directory / "device-plugins" / "kubelet.sock").unlink(missing_ok=True)
    (kubelet.directory / "device-plugins").rmdir()
    lab.agent("a", kubelet_directory=kubelet.directory)
    lab.configure()
    lab.wait_started("1 device", "there is no kubelet")

    (kubelet.directory / "device-plugins").mkdir()
    kubelet.start_registry()
    first = kubelet.plugin(INSTANCE)
    first.channel.close()
    eventually(lambda: kubelet.plugin(INSTANCE) is not first)
    eventually(lambda: "kubelet" not in str(lab.wait_started()["status"]))


def test_namesakes_in_two_namespaces(lab, plane, tmp_path):
    lab.controller()
    agent, kubelet = lab.agent_with_kubelet("a")
    lab.configure(brokerProperties={"OWNER": "older"})
    lab.wait_ready()

    with Lab(plane, tmp_path) as other:
        other.configure(brokerProperties={"OWNER": "younger"})
        other.wait_configuration("Started", "False", "NameConflict", f"{lab.namespace}/cam")
        agent.stop()
        kubelet.plugins.clear()
        agent.start()
        assert kubelet.plugin(INSTANCE).allocate(SLOTS[0]).variables["OWNER"] == "older"
        assert not other.instances()

        lab.delete("configurations", "cam")
        other.wait_ready()

        def owner():
            with contextlib.suppress(grpc.RpcError):
                return kubelet.plugin(INSTANCE).allocate(SLOTS[0]).variables["OWNER"]

        eventually(lambda: owner() == "younger")


@needs_namespaces
def test_a_kubelet_with_another_root_keeps_its_plugins_in_the_usual_place(lab):
    kubelet = lab.cleanup.enter_context(PluginHost())
    (lab.directory / "k0s/pod-resources").mkdir(parents=True)
    script = (
        f'mount -t tmpfs none /var/lib && ln -s {kubelet.directory} /var/lib/kubelet && exec "$@"'
    )
    wrapper = [*PRIVATE_MOUNTS, "sh", "-c", script, "-"]
    lab.agent("a", wrapper=wrapper, kubelet_directory=lab.directory / "k0s")
    lab.configure()

    assert kubelet.plugin(INSTANCE).healthy() == [SLOTS[0]]
