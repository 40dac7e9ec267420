"""USB serial adapters on a machine with systemd, udevd and a kubelet, with all as it is shipped."""

import secrets

import pytest

from tests.harness import shipped_image
from tests.harness.api import condition, is_ready
from tests.harness.cluster import Cluster
from tests.harness.control_plane import REPOSITORY, SYSTEM
from tests.harness.devices import broker, pod_spec
from tests.harness.lab import Lab, check_condition, name_of, static, udev, uid
from tests.harness.waiting import eventually
from tests.machine import node, prepare
from tests.machine.adapters import Adapter
from tests.machine.guest import NAME, Guest
from tests.machine.installations import DaemonSet, Package

# An emulated machine on a busy host takes minutes to start a Pod.
PATIENCE = 600


def reading_broker():
    """It ends when its device goes, and exits with 0 when told to stop, as a good server does."""
    script = "trap 'exit 0' TERM; cat $UDEV_DEVNODE & wait $!"
    return broker(script=script, terminationGracePeriodSeconds=30)


def by_link(adapter):
    return udev(f'SYMLINK=="{adapter.link}"')


def restarts(pod):
    return pod["status"]["containerStatuses"][0]["restartCount"]


class MachineLab(Lab):
    def __init__(self, plane, guest, directory):
        super().__init__(plane, directory)
        eventually(lambda: self.get("serviceaccounts", "default"))
        self.guest = guest

    def adapter(self, serial):
        adapter = Adapter(self.guest, serial)
        self.cleanup.callback(lambda: adapter.cable and adapter.unplug())
        return adapter

    def configure(self, name="cam", handler=None, **spec):
        # No grace period may run out while the machine boots.
        here = {"kubernetes.io/hostname": NAME}
        super().configure(name, handler, nodeSelector=here, gracePeriodSeconds=3600, **spec)

    def wait_instance(self, kind, status, reason, *parts, of="cam"):
        return eventually(
            lambda: check_condition(self.instance(of), kind, status, reason, parts), PATIENCE
        )

    def wait_reading(self, adapter, name=None):
        """The Pod, once it has printed a line that is sent from now on. By default the only one."""
        line = f"{adapter.serial} says {secrets.token_hex(4)}"

        def has_read():
            pods = [pod for pod in self.list("pods") if name in (None, name_of(pod))]
            assert len(pods) == 1, [pod["status"] for pod in pods]
            assert is_ready(pods[0]), pods[0]["status"]
            # What comes before the device is open is lost.
            adapter.send(line)
            assert line in self.get("pods", f"{name_of(pods[0])}/log")
            return pods[0]

        return eventually(has_read, PATIENCE, interval=2)


@pytest.fixture(scope="module")
def cluster(bridge, tmp_path_factory):
    """The controllers get a node on the host, and so keep watch while the machine is down."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), names=["node-a"], manager_flags=[])
    try:
        cluster.start()
        cluster.nodes["node-a"].ctr("images", "import", shipped_image.ARCHIVE)
        cluster.plane.kubectl("apply", "-k", REPOSITORY / "deploy")
        controller = "deployment/vigla-controller"
        cluster.plane.kubectl("rollout", "status", "-n", SYSTEM, controller, "--timeout=120s")
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="module")
def guest(cluster, tmp_path_factory):
    files = {**node.files(cluster), prepare.package().name: prepare.package()}
    with Guest(tmp_path_factory.mktemp("guest"), files) as guest:
        guest.start()
        guest.run("cp /mnt/*.deb .")
        node.join(guest, cluster.plane)
        yield guest


@pytest.fixture(scope="module", params=[DaemonSet, Package], ids=["daemonset", "package"])
def agent(request, cluster, guest):
    with request.param(guest, cluster.plane).installed() as agent:
        yield agent


@pytest.fixture
def lab(cluster, guest, agent, tmp_path):
    with MachineLab(cluster.plane, guest, tmp_path) as lab:
        yield lab
        guest.power_on()
        node.wait_ready(guest, cluster.plane)
        eventually(agent.is_running, PATIENCE)
        print(lab.vigla("tree"), lab.kubectl("get", "pods,events"), agent.log(), sep="\n")

    # The next test's adapters must not find their numbers held by these containers.
    running = "ctr --namespace=k8s.io containers list --quiet"
    ours = f"""'labels."io.kubernetes.pod.namespace"=={lab.namespace}'"""
    eventually(lambda: guest.run(f"{running} {ours}") == "", PATIENCE, interval=5)


def test_from_hot_plug_to_a_broker_that_reads(lab):
    """The adapter's port is called ttyUSB0 too, and must not become a second Instance."""
    adapter = lab.adapter("FIRST")
    rule = 'KERNEL=="ttyUSB*", ATTRS{idVendor}=="0403"'
    lab.configure(handler=udev(rule), brokerSpec=reading_broker())
    lab.wait_started("1 node")
    instances = lab.record("instances")

    assert adapter.plug(port=1) == "/dev/ttyUSB0"
    before = lab.wait_ready()
    lab.wait_reading(adapter)

    listed = lab.vigla("devices", NAME)
    assert "/dev/ttyUSB0 (tty, USB port 1-1)" in listed and adapter.link in listed
    assert 'ATTRS{idVendor}=="0403", ATTRS{idProduct}=="6001", ATTRS{serial}=="FIRST"' in listed

    adapter.unplug()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "unplugged from USB port 1-1")
    assert condition(lab.instance(), "Ready")["status"] != "True"

    assert adapter.plug(port=1) == "/dev/ttyUSB0"
    lab.wait_reading(adapter)
    lab.wait_ready()
    assert {uid(event["object"]) for event in instances} == {uid(before)}


def test_a_broker_follows_its_adapter_to_another_number(lab):
    adapter, other = lab.adapter("FIRST"), lab.adapter("OTHER")
    lab.configure(handler=by_link(adapter), brokerSpec=reading_broker())
    lab.wait_started("1 node")

    assert adapter.plug(port=1) == "/dev/ttyUSB0"
    before = lab.wait_ready()
    lab.wait_reading(adapter)

    adapter.unplug()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod")
    assert other.plug(port=1) == "/dev/ttyUSB0"
    assert adapter.plug(port=2) == "/dev/ttyUSB1"
    lab.wait_reading(adapter)
    assert uid(lab.wait_ready()) == uid(before)


def test_a_restarted_container_gets_the_adapter_that_its_link_names(lab):
    """Two adapters swap their numbers, under Pods that Vigla does not own."""
    first, second = lab.adapter("FIRST"), lab.adapter("SECOND")
    assert (first.plug(port=1), second.plug(port=2)) == ("/dev/ttyUSB0", "/dev/ttyUSB1")
    lab.configure("by-udev", by_link(first))
    lab.configure("by-static", static({"id": "second", "path": second.link}))

    adapters = {"by-udev": first, "by-static": second}
    for name, adapter in adapters.items():
        resource = f"akri.sh/{name_of(lab.wait_ready(of=name))}"
        script = f"trap exit USR1; cat {adapter.link} & sleep inf & wait"
        pod = {"metadata": {"name": name}, "spec": pod_spec(resource, script=script)}
        lab.api.create("pods", lab.namespace, pod)
    for name, adapter in adapters.items():
        lab.wait_reading(adapter, name)

    first.unplug()
    second.unplug()
    assert (second.plug(port=2), first.plug(port=1)) == ("/dev/ttyUSB0", "/dev/ttyUSB1")

    for name in adapters:
        lab.wait_ready(of=name)
        lab.kubectl("exec", name, "--", "sh", "-c", "(sleep 1; kill -USR1 1) >/dev/null 2>&1 &")
    for name, adapter in adapters.items():
        assert restarts(lab.wait_reading(adapter, name)) == 1


def test_the_node_shuts_down_in_order_and_starts_again(lab):
    adapter = lab.adapter("FIRST")
    adapter.plug(port=1)
    lab.configure(handler=by_link(adapter), brokerSpec=reading_broker())
    before = lab.wait_ready()
    old = lab.wait_reading(adapter)
    history = lab.record("pods")

    lab.guest.shut_down()
    *_, last = [event["object"] for event in history if uid(event["object"]) == uid(old)]
    assert last["status"]["phase"] == "Succeeded"
    assert "node shutdown" in condition(last, "DisruptionTarget")["message"]
    eventually(lambda: condition(lab.instance(), "Ready")["status"] != "True")

    lab.guest.power_on()
    node.wait_ready(lab.guest, lab.plane)
    assert uid(lab.wait_reading(adapter)) != uid(old)
    assert uid(lab.wait_ready()) == uid(before)


def test_the_node_loses_power_and_numbers_its_adapters_anew(lab):
    """The kubelet starts with a broker that it has given a device, and no device plugin."""
    adapter, other = lab.adapter("FIRST"), lab.adapter("OTHER")
    assert (adapter.plug(port=2), other.plug(port=1)) == ("/dev/ttyUSB0", "/dev/ttyUSB1")
    lab.configure(handler=by_link(adapter), brokerSpec=reading_broker())
    before = lab.wait_ready()
    lab.wait_reading(adapter)

    lab.guest.cut_power()
    node.wait_ready(lab.guest, lab.plane)
    assert adapter.device_node() == "/dev/ttyUSB1"
    lab.wait_reading(adapter)
    assert uid(lab.wait_ready()) == uid(before)
