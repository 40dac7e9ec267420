"""Devices that should be there, which device an Instance is, and what has happened to it."""

import json
import socket

import pytest

from tests.harness.api import condition
from tests.harness.lab import echo, name_of, pod_broker, static, uid
from tests.harness.processes import free_port
from tests.harness.scraping import Endpoint
from tests.harness.waiting import eventually

FAST = ("--discovery-interval=200ms", "--lease-duration=2s")


class Camera:
    def __init__(self, lab, name, **more):
        self.port = free_port()
        self.entry = {"id": name, "tcp": f"127.0.0.1:{self.port}", **more}
        self.switch_on()
        lab.cleanup.callback(self.switch_off)

    def switch_on(self):
        self.server = socket.create_server(("127.0.0.1", self.port), backlog=4096)

    def switch_off(self):
        self.server.close()


def status(lab):
    return lab.get("configurations", "cam")["status"]


def wait_count(lab, count):
    eventually(lambda: status(lab)["readyDevices"] == count)


def outages(lab, *arguments):
    return json.loads(lab.vigla("history", "-o", "json", *arguments))["outages"]


@pytest.fixture
def site(lab):
    """Two cameras that are Ready. Returns the controller, and the cameras."""
    controller = lab.controller()
    lab.agent("node-a", *FAST)
    lab.wait_heartbeats("node-a", 1)
    dock, gate = Camera(lab, "dock"), Camera(lab, "gate")
    lab.configure(handler=static(dock.entry, gate.entry))
    wait_count(lab, "2/2")
    return controller, dock, gate


def test_a_missing_device_outlives_its_instance_and_the_controller(lab, site):
    controller, dock, _ = site
    cause = f"cannot connect to 127.0.0.1:{dock.port}: Connection refused (from node-a"

    dock.switch_off()
    lab.wait_configuration("DevicesFound", "False", "DeviceMissing", "Device dock", cause)
    (missing,) = status(lab)["missingDevices"]
    eventually(lambda: outages(lab))
    assert cause in lab.vigla("why", "dock")

    lab.edit(gracePeriodSeconds=0)
    lab.wait_configuration("Ready", "False", "DeviceMissing", cause, "To fix: ")
    controller.stop()
    metrics = Endpoint()
    lab.controller("--device-metrics", metrics.flag, name="second")
    assert status(lab)["missingDevices"] == [missing]
    assert lab.kubectl("get", "akric", "--no-headers").split()[-1] == "1/2"
    assert cause in lab.vigla("why", "dock") and cause in lab.vigla("why", "cam")
    assert "Device dock " in lab.vigla("tree", "--unready")
    assert " so far " in lab.vigla("history", "dock", "--since", "12h")
    eventually(lambda: metrics.total("vigla_device_ready", device="gate") == 1)
    assert metrics.total("vigla_device_ready", device="dock", reason="DeviceMissing") == 0

    dock.switch_on()
    lab.wait_configuration("Ready", "True", "AllConditionsTrue")
    assert "missingDevices" not in status(lab)
    eventually(lambda: "end" in outages(lab)[0])
    (outage,) = outages(lab, "cam")
    assert outage["device"] == "dock" and cause in outage["message"]
    assert outages(lab, "gate") == []
    eventually(lambda: outages(lab, "--since", "1s") == [])
    assert 'no Configuration, Instance or device "dok"' in lab.vigla("history", "dok", code=1)


def test_a_loss_costs_two_writes_and_a_steady_fault_none(lab, site):
    _, dock, _ = site
    before = len(lab.requests("instances"))
    assert before == 2 * 3

    dock.switch_off()
    lab.wait_configuration("DevicesFound", "False", "DeviceMissing")
    wait_count(lab, "1/2")
    eventually(lambda: outages(lab))
    lab.wait_heartbeats("node-a", 3)
    assert len(lab.requests("instances")) == before + 2

    plurals = ("instances", "configurations", "histories", "events")
    settled = [len(lab.requests(plural)) for plural in plurals]
    lab.wait_heartbeats("node-a", 6)
    assert [len(lab.requests(plural)) for plural in plurals] == settled


def test_a_device_that_is_taken_off_the_list_is_no_fault(lab, site):
    _, dock, _ = site
    versions = lab.record("configurations")

    lab.edit(discoveryHandler=static(dock.entry))
    wait_count(lab, "1/1")
    assert "(DeviceRemoved" in lab.vigla("why", "gate")
    lab.wait_event("DeviceRemoved", "Device gate was removed from the Configuration.")

    lab.edit(gracePeriodSeconds=0)
    lab.wait_event("InstanceDeleted", "removed from the Configuration")
    assert {condition(event["object"], "Ready")["status"] for event in versions} == {"True"}
    assert not [event for event in lab.list("events") if event["type"] == "Warning"]
    assert outages(lab) == []


def test_an_optional_device_need_not_be_seen(lab):
    lab.controller()
    lab.agent("node-a", *FAST)
    spare = {"id": "spare", "tcp": f"127.0.0.1:{free_port()}", "optional": True}

    lab.configure(handler=static(spare))
    found = lab.wait_configuration("DevicesFound", "False", "NoDevices")
    ready = condition(lab.wait_configuration("Ready", "True", "NoDevices"), "Ready")
    assert ready["message"] == condition(found, "DevicesFound")["message"]

    lab.edit(discoveryHandler=static(spare, Camera(lab, "dock").entry))
    lab.wait_configuration("Ready", "True", "AllConditionsTrue")
    wait_count(lab, "1/1")


def test_an_expected_device_is_named_once_it_has_been_seen(lab):
    lab.controller()
    agent = lab.agent("node-a")
    lab.configure(handler=echo("foo0"), expectedDevices=1, gracePeriodSeconds=2)
    wait_count(lab, "1/1")

    agent.unplug()
    lab.wait_configuration("Ready", "False", "DeviceMissing", "foo0 is missing", "says OFFLINE")
    assert not lab.instances()
    agent.plug()
    lab.wait_configuration("DevicesFound", "True", "AllDevicesFound")


def test_missing_devices_are_bounded(lab):
    lab.controller()
    lab.agent("node-a")
    lab.configure(handler=static(*({"id": f"d{n}", "path": f"/dev/none{n}"} for n in range(200))))

    lab.wait_configuration("DevicesFound", "False", "DeviceMissing", "and 190 more")
    assert (len(status(lab)["missingDevices"]), status(lab)["readyDevices"]) == (50, "0/200")


def test_labels_reach_running_brokers_and_services_in_place(lab):
    lab.controller()
    lab.kubelet()
    lab.agent("node-a", *FAST)
    dock = Camera(lab, "dock", properties={"MAC": "00:1a:2b"})
    service = {"ports": [{"port": 80}]}
    lab.configure(handler=static(dock.entry), brokerSpec=pod_broker(), instanceServiceSpec=service)
    instance = lab.wait_ready()
    pods = lab.uids("pods")
    assert instance["metadata"]["labels"]["akri.sh/configuration"] == "cam"
    assert lab.kubectl("get", "akrii", "--no-headers").split()[-1] == "dock"

    def selected(selector):
        return len(lab.kubectl("get", "akrii,pods,services", "-l", selector, "-o", "name").split())

    labelled = static({**dock.entry, "labels": {"zone": "back"}})
    lab.edit(discoveryHandler=labelled, instanceLabels={"mac": "$(MAC)", "model": "$(MODEL)"})
    eventually(lambda: selected("zone=back,mac=00-1a-2b,!model") == 3)
    lab.wait_started("label model is left out")

    lab.edit(discoveryHandler=static(dock.entry), instanceLabels=None)
    eventually(lambda: selected("!zone,!mac") == 3)
    assert (lab.uids("pods"), uid(lab.instance())) == (pods, uid(instance))

    assert lab.vigla("cordon", "device/dock") == f"instance/{name_of(instance)} cordoned\n"
    assert f"{name_of(instance)} (dock)" in lab.vigla("tree", "dock")
