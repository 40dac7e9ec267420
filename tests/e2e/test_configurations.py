"""What a Configuration's status says, and what editing or deleting one does."""

import json

import pytest

from tests.harness import stand_in
from tests.harness.api import ApiError, condition
from tests.harness.lab import echo, pod_broker, seconds, udev, uid
from tests.harness.waiting import eventually


def test_no_agent(lab):
    lab.controller()
    lab.configure(nodeSelector={"zone": "west"})
    configuration = lab.wait_configuration("Started", "False", "NoAgent", "No agent is running")
    assert condition(configuration, "Ready")["reason"] == "NoAgent"
    assert not condition(configuration, "InstancesReady")

    lab.agent("a")
    lab.wait_configuration("Started", "False", "NoAgent", "nodeSelector (zone=west)")
    assert not lab.instances()

    lab.kubectl("label", "node", "a", "zone=west")
    lab.wait_started("on 1 node and sees 1 device")
    lab.kubectl("label", "node", "a", "zone-")
    lab.wait_members([], in_grace=["a"])


def test_missing_failing_and_empty_handlers_give_three_answers(lab):
    lab.controller()
    unreadable = lab.directory / "unreadable"
    unreadable.mkdir()
    for node in "ab":
        lab.agent(node, f"--debug-echo-file={unreadable}")
    lab.configure("missing", {"name": "zigbee"})
    lab.configure("failing", echo("x"))
    lab.configure("empty", udev('KERNEL=="no-such-device"'))

    lab.wait_configuration("Started", "False", "HandlerNotFound", "a and b", "zigbee", of="missing")
    lab.wait_configuration(
        "Started", "False", "DiscoveryFailed", "a and b", "Is a directory", of="failing"
    )
    lab.wait_started("2 nodes", "0 devices", of="empty")
    lab.wait_configuration("Ready", "True", "NoDevices", of="empty")

    unreadable.rmdir()
    lab.wait_started("2 nodes", "1 device", of="failing")


def test_started_names_the_nodes_that_fail(lab):
    lab.controller()
    lab.agent("a")
    lab.agent("b", "--enable-debug-echo=false")
    lab.configure(handler={"name": "debugEcho", "discoveryDetails": "descriptions: [x]\ntpyo: 1"})

    lab.wait_started("on 1 node", "fails on b", "--enable-debug-echo", 'unknown key "tpyo"')


@pytest.mark.parametrize("reason", ["PropertyNotFound", "NameConflict"])
def test_started_passes_on_an_agents_reason(lab, reason):
    lab.controller()
    lab.node("a")
    row = {"uid": uid(lab.configure()), "generation": 1, "reason": reason, "cause": "the cause"}
    record = {"format": 1, "configurations": {f"{lab.namespace}/cam": row}, "fromLater": True}
    lease = {
        "metadata": {"name": "vigla-agent-a", "annotations": {"vigla/agent": json.dumps(record)}},
        "spec": {"holderIdentity": "a", "leaseDurationSeconds": 600},
    }
    lab.api.create("leases", lab.namespace, lease)
    lab.patch("leases", "vigla-agent-a", {"spec": {"renewTime": "1999-01-01T00:00:00.000000Z"}})

    lab.wait_configuration("Started", "False", reason, "on a: the cause")


def test_bad_details_say_where(lab):
    lab.controller()
    lab.agent("a")
    rows = [
        ("debugEcho", "descriptions: [a", "line 2, column 1: did not find expected"),
        ("debugEcho", "descriptions: 7", "line 1, column 15: descriptions is a number"),
        (
            "debugEcho",
            "descripions: [a]",
            'expected it with a list of strings, but found only "descripions"',
        ),
        ("debugEcho", "", "descriptions is missing"),
        (
            "udev",
            'udevRules:\n- KERNEL=="a"\n- KERNAL=="b"',
            "line 3, column 3: udev rule 2: KERNAL",
        ),
        ("udev", "udevRules: []\npermissions: rwx", 'line 2, column 14: permissions is "rwx"'),
        ("udev", "udevRules: []\ngroupRecursive: [1]", "expected true or false"),
    ]
    for number, (handler, details, _) in enumerate(rows):
        lab.configure(f"bad-{number}", {"name": handler, "discoveryDetails": details})
    lab.configure()

    for number, (_, _, message) in enumerate(rows):
        lab.wait_configuration(
            "Started", "False", "InvalidDiscoveryDetails", message, of=f"bad-{number}"
        )
    lab.wait_ready()


def test_details_as_people_save_them(lab):
    lab.agent("a")
    forms = [
        'descriptions:\n- "502"\n',
        "\ufeffdescriptions:\r\n  - 502  # a comment\r\n",
        '{"descriptions": ["502", "502"]}',
        "base: &base {descriptions: ['502']}\n<<: *base",
    ]
    for number, details in enumerate(forms):
        lab.configure(f"form{number}", {"name": "debugEcho", "discoveryDetails": details})

    eventually(lambda: len(lab.names("instances")) == len(forms))
    assert len({name.split("-")[1] for name in lab.names("instances")}) == 1


def test_edit_disturbs_neither_its_other_devices_nor_other_configurations(lab):
    lab.controller()
    agent = lab.agent("a")
    lab.configure("first", echo("kept", "dropped"))
    lab.configure("second")
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady", "2 of 2", of="first")

    def instance(description):
        by_description = {
            item["spec"]["brokerProperties"]["DEBUG_ECHO_DESCRIPTION"]: item
            for item in lab.instances("first")
        }
        return by_description[description]

    kept = instance("kept")
    lab.edit("first", discoveryHandler=echo("kept", "added"))
    eventually(lambda: instance("added") and not instance("dropped")["status"]["healthyNodes"])
    assert instance("kept") == kept

    agent.unplug()
    lab.wait_members([], in_grace=["a"], of="second")


def test_instances_ready_and_the_columns(lab):
    lab.controller()
    kubelet = lab.kubelet(stand_in.starting)
    lab.agent("a")
    lab.configure(handler=echo(*map(str, range(12))), brokerSpec=pod_broker())

    parts = ("12 of 12", "(1: BrokerNotReady)", "and 2 more")
    lab.wait_configuration("InstancesReady", "False", "InstanceNotReady", *parts)
    lab.wait_configuration("Ready", "False", "InstanceNotReady", *parts)
    kubelet.behave(stand_in.running)
    status = lab.wait_configuration("Ready", "True", "AllConditionsTrue")["status"]
    assert (status["instances"], status["readyInstances"]) == (12, 12)

    def table(*arguments):
        return [line.split() for line in lab.kubectl("get", *arguments).splitlines()]

    header, row = table("akric")
    assert header == [
        "NAME",
        "HANDLER",
        "CAPACITY",
        "INSTANCES",
        "READY",
        "REASON",
        "AGE",
        "DEVICES",
    ]
    assert row[:-2] == ["cam", "debugEcho", "1", "12", "True", "AllConditionsTrue"]
    assert row[-1] == "12/12"
    assert table("akrii")[0] == [
        "NAME",
        "CONFIG",
        "SHARED",
        "HEALTHY",
        "READY",
        "REASON",
        "AGE",
        "DEVICE",
    ]
    assert table("akrii", "-o", "wide")[1][-3:-1] == ['["a"]', '["a"]']

    times = [seconds(item["requestReceivedTimestamp"]) for item in lab.requests("configurations")]
    assert times[-1] - times[0] >= (len(times) - 1) * 0.9


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
def test_deletion_completes_with_every_agent_stopped(lab, policy):
    lab.controller()
    lab.kubelet()
    agent = lab.agent("a")
    lab.configure(brokerSpec=pod_broker())
    lab.wait_ready()

    agent.stop()
    lab.delete("configurations", "cam", propagationPolicy=policy)
    eventually(lambda: not any(map(lab.list, ("configurations", "instances", "pods"))))


def test_instance_of_a_replaced_configuration_is_deleted(own_lab):
    lab = own_lab
    lab.plane.manager.kill()  # or the garbage collector would do it
    lab.agent("a")
    lab.configure()
    old = eventually(lab.instance)

    lab.delete("configurations", "cam")
    configuration = lab.configure()
    controller = lab.controller()
    eventually(lambda: uid(lab.instance()) != uid(old))
    assert lab.wait_ready()["metadata"]["ownerReferences"][0]["uid"] == uid(configuration)
    assert "its Configuration was replaced" in controller.log()


def test_terminating_instance_is_not_joined_and_the_status_says_so(lab):
    lab.controller()
    lab.agent("a")
    lab.configure()
    lab.wait_ready()
    lab.patch("instances", "cam-8120fe", {"metadata": {"finalizers": ["example.com/hold"]}})
    lab.delete("instances", "cam-8120fe")

    lab.agent("b")
    lab.wait_started("cannot report Instance cam-8120fe: it is terminating", "a and b")
    assert lab.instance()["spec"]["nodes"] == ["a"]
    lab.patch("instances", "cam-8120fe", {"metadata": {"finalizers": None}})
    lab.wait_members(["a", "b"])


def test_limits_and_odd_text_affect_only_themselves(lab):
    lab.controller()
    lab.agent("a")
    deep = {}
    for _ in range(150):
        deep = {"x": deep}
    odd = 'quote" back\\slash \x1b[31m \u00e9\U0001f4f7\nsecond line'
    lab.configure("deep", brokerSpec={"brokerPodSpec": deep})
    lab.configure("many", echo(*map(str, range(5001))))
    lab.configure("large", echo("small", "x" * 70000))
    lab.configure(
        "odd", {"name": "debugEcho", "discoveryDetails": json.dumps({"descriptions": [odd]})}
    )

    lab.wait_configuration("Started", "False", "DiscoveryFailed", "limit of 100 levels", of="deep")
    lab.wait_configuration("Started", "False", "DiscoveryFailed", "limit of 5000", of="many")
    lab.wait_started("1 device", "limit of 64 KiB", of="large")
    assert lab.wait_ready(of="odd")["spec"]["brokerProperties"]["DEBUG_ECHO_DESCRIPTION"] == odd
    assert all("\x1b" not in daemon.log() for daemon in lab.daemons)


KEYLESS = {"name": "login", "valueFrom": {"secretKeyRef": {"name": "login"}}}


def test_crds_refuse_what_cannot_be(lab):
    lab.agent("a")
    lab.configure()
    eventually(lambda: lab.instance()["status"]["healthyNodes"])

    with pytest.raises(ApiError, match="subset"):
        lab.patch("instances", "cam-8120fe/status", {"status": {"healthyNodes": ["a", "b"]}})
    with pytest.raises(ApiError, match="subset"):
        lab.patch("instances", "cam-8120fe", {"spec": {"nodes": []}})
    with pytest.raises(ApiError, match="1000"):
        lab.edit(capacity=1001)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"discoveryHandler": {}}, "discoveryHandler.name is required"),
        ({"brokerSpec": {"brokerPodSpec": {}, "brokerJobSpec": {}}}, "not both"),
        ({"gracePeriodSeconds": -1}, "gracePeriodSeconds"),
        ({"nodeSelector": {"site": "north pole"}}, "nodeSelector.site"),
        ({"discoveryHandler": {"name": "x", "discoveryProperties": [KEYLESS]}}, "key is required"),
    ],
)
def test_a_wrong_configuration_is_refused_when_applied(lab, spec, cause):
    with pytest.raises(ApiError, match=cause):
        lab.configure(**spec)


@pytest.mark.parametrize("plural", ["instances", "configurations"])
def test_every_field_has_a_description(plane, plural):
    def undescribed(schema, path):
        for name, field in schema.get("properties", {}).items():
            if "description" not in field:
                yield f"{path}.{name}"
            yield from undescribed(field.get("items", field), f"{path}.{name}")

    crd = plane.api.get("customresourcedefinitions", None, f"{plural}.akri.sh")
    assert not list(undescribed(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""))
