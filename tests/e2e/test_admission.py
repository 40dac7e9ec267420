"""A cluster that refuses the controller's requests, or undoes them. Admission and RBAC are real."""

import itertools

import pytest

from tests.e2e.webhooks import Webhook, deny, replace
from tests.harness.api import Watch, condition
from tests.harness.control_plane import SYSTEM
from tests.harness.lab import job_broker, pod_broker, seconds, uid
from tests.harness.waiting import eventually

INSTANCE = "cam-8120fe"
POD = f"a-{INSTANCE}-pod"
PORT_80 = {"ports": [{"port": 80}]}


def start(lab, nodes="a", **spec):
    lab.controller()
    lab.kubelet()
    agents = [lab.agent(node) for node in nodes]
    lab.configure(**spec)
    return agents


def refusing_the_controller(code=403):
    def answer(request):
        if request["userInfo"]["username"].endswith(":vigla-controller"):
            return deny("frozen until Monday", code)
        return None

    return answer


def expect_back_off(lab, plural, verb):
    """Waits for a pause of 2 s between two such writes, and expects few before it."""

    def has_paused():
        times = [seconds(item["requestReceivedTimestamp"]) for item in lab.requests(plural, [verb])]
        return any(later - earlier >= 2 for earlier, later in itertools.pairwise(times))

    eventually(has_paused)
    assert len(lab.requests(plural, [verb])) <= 12


@pytest.mark.parametrize("values", [itertools.repeat(0), itertools.count()], ids=["same", "new"])
def test_annotations_that_are_replaced_at_every_write(lab, values):
    def answer(request):
        return replace("annotations", {"seen": str(next(values))})

    webhook = Webhook(lab, ["CREATE", "UPDATE"], ["pods"], answer)
    start(lab, brokerSpec=pod_broker())

    lab.wait_instance("Ready", "False", "WriteRefused", f"annotations on Pod {POD}", "webhook")
    expect_back_off(lab, "pods", "patch")
    webhook.lift()
    lab.wait_ready()
    assert len(lab.requests("pods", ["create", "delete"])) == 1


def test_annotations_that_another_controller_keeps_removing(lab):
    def strip(event):
        if "vigla/spec-hash" in event["object"]["metadata"].get("annotations", {}):
            lab.patch("pods", POD, {"metadata": {"annotations": None}})

    lab.cleanup.callback(Watch(lab.api, "pods", lab.namespace, strip).stop)
    start(lab, brokerSpec=pod_broker())

    lab.wait_instance("Ready", "False", "WriteRefused", "undone each time")
    expect_back_off(lab, "pods", "patch")


@pytest.mark.parametrize("labels", [{}, {"controller": "akri.sh"}], ids=["all", "some"])
def test_labels_that_are_replaced_at_creation_are_put_back(lab, labels):
    Webhook(lab, ["CREATE"], ["pods"], lambda request: replace("labels", {"team": "x", **labels}))
    start(lab, brokerSpec=pod_broker())

    lab.wait_ready()
    first = lab.get("pods", POD)
    wanted = {"team": "x", "controller": "akri.sh", "akri.sh/instance": INSTANCE}
    eventually(lambda: wanted.items() <= lab.get("pods", POD)["metadata"]["labels"].items())

    lab.delete("pods", POD, gracePeriodSeconds=0)
    eventually(lambda: lab.wait_ready()["status"]["resources"][0]["uid"] != uid(first))


def test_labels_that_cannot_be_put_back(lab):
    webhook = Webhook(lab, ["CREATE", "UPDATE"], ["pods"], lambda request: replace("labels", {}))
    start(lab, "b", brokerSpec=pod_broker())
    lab.wait_instance("Ready", "False", "CreateFailed", "controller=akri.sh does not stick")

    # The node that would be preferred gets no second broker.
    lab.agent("a")
    lab.wait_members("ab")
    pods = lab.uids("pods")
    webhook.lift()
    lab.wait_ready()
    assert lab.uids("pods") == pods and lab.broker_nodes() == ["b"]


def test_refused_eviction_of_a_broker(lab):
    start(lab, brokerSpec=pod_broker())
    lab.wait_ready()
    webhook = Webhook(lab, ["CREATE"], ["pods/eviction"], refusing_the_controller())

    lab.edit(brokerSpec=pod_broker("broker:2"))
    lab.wait_instance("Ready", "False", "WriteRefused", f"Cannot evict Pod {POD}", "until Monday")
    lab.wait_event("WriteRefused", "until Monday")
    history = lab.record("instances")
    expect_back_off(lab, "pods", "create")
    assert not history, "the status stands still meanwhile"

    webhook.lift()
    lab.wait_ready()
    eventually(lambda: "broker:2" in str(lab.get("pods", POD)["spec"]))


def test_refused_drop_of_a_node_and_delete_of_the_instance(lab):
    agents = start(lab, "ab", gracePeriodSeconds=0)
    lab.wait_members("ab")
    # With the status of a lost race.
    webhook = Webhook(lab, ["UPDATE", "DELETE"], ["instances"], refusing_the_controller(409))

    agents[0].unplug()
    lab.wait_instance("Ready", "False", "WriteRefused", "nodes and slots", "until Monday")
    agents[1].unplug()
    lab.wait_instance("Ready", "False", "WriteRefused", "Cannot delete the Instance", "Monday")
    webhook.lift()
    eventually(lambda: not lab.instances())


def test_refused_status_shows_on_the_configuration(lab):
    (agent,) = start(lab)
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady")
    webhook = Webhook(lab, ["UPDATE"], ["instances/status"], refusing_the_controller())

    agent.unplug()
    lab.wait_configuration("Ready", "False", "WriteRefused", f"Instance {INSTANCE}", "until Monday")
    lab.wait_event("WriteRefused", "Cannot write the status")
    webhook.lift()
    lab.wait_configuration("Ready", "False", "InstanceNotReady", "GracePeriod")


def controller_without(lab, plural):
    """Runs one whose role lacks a resource. Returns a function that grants it."""
    name = lab.namespace
    shipped = lab.api.get("clusterroles", None, "vigla-controller")["rules"]
    shipped += lab.api.get("roles", SYSTEM, "vigla-controller")["rules"]
    rules = [{**rule, "resources": list({*rule["resources"]} - {plural})} for rule in shipped]
    objects = {
        "clusterroles": {"rules": [rule for rule in rules if rule["resources"]]},
        "clusterrolebindings": {
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": SYSTEM}],
        },
    }
    for kind, body in objects.items():
        lab.api.create(kind, None, {"metadata": {"name": name}, **body})
        lab.cleanup.callback(lab.api.delete, kind, None, name)
    lab.api.create("serviceaccounts", SYSTEM, {"metadata": {"name": name}})

    kubeconfig = lab.plane.token_kubeconfig(lab.plane.token(name))
    lab.controller(f"--kubeconfig={kubeconfig}", name="limited")
    return lambda: lab.api.patch("clusterroles", None, name, {"rules": shipped})


@pytest.mark.parametrize("plural", ["jobs", "pods", "services"])
def test_only_what_needs_a_forbidden_kind_stops(lab, plural):
    broker = job_broker() if plural == "jobs" else pod_broker()
    (agent,) = start(lab, brokerSpec=broker, instanceServiceSpec=PORT_80)
    lab.configure("bare")
    lab.wait_ready()
    lab.daemons[0].stop()
    before = {kind: lab.uids(kind) for kind in ("jobs", "pods", "services")}
    writes = [len(lab.requests(kind)) for kind in before]

    # A Pod must not start beside the Job that the controller cannot see.
    if plural == "jobs":
        lab.edit(brokerSpec={"brokerJobSpec": None, **pod_broker()})
    grant = controller_without(lab, plural)
    lab.wait_instance("Ready", "Unknown", "WatchFailed", f"cannot watch {plural}", "forbidden")
    agent.unplug()
    lab.wait_instance("Ready", "Unknown", "GracePeriod", of="bare")
    agent.plug()
    lab.wait_ready(of="bare")
    assert [len(lab.requests(kind)) for kind in before] == writes

    grant()
    lab.wait_ready()
    assert lab.uids("services") == before["services"]
    assert plural == "jobs" or lab.uids("pods") == before["pods"]


def test_instance_that_returns_before_its_brokers_are_collected(lab):
    start(lab, brokerSpec=pod_broker(), instanceServiceSpec=PORT_80)
    old = lab.wait_ready()
    leftovers = {*lab.uids("pods").values(), *lab.uids("services").values()}

    # Of an Instance too, by its name and label, but not of ours.
    owner = {"apiVersion": "example.com/v1", "kind": "Instance", "name": INSTANCE, "uid": "1"}
    metadata = {
        "name": "theirs",
        "labels": {"controller": "akri.sh"},
        "ownerReferences": [{**owner, "controller": True}],
    }
    lab.api.create("services", lab.namespace, {"metadata": metadata, "spec": PORT_80})

    def hold_up_the_collector(request):
        return deny("later") if request["userInfo"]["username"] == "controller-manager" else None

    Webhook(lab, ["DELETE"], ["pods", "services"], hold_up_the_collector)
    history = lab.record("instances")
    lab.delete("instances", INSTANCE)

    eventually(lambda: uid(lab.wait_ready()) != uid(old))
    assert leftovers.isdisjoint([*lab.uids("pods").values(), *lab.uids("services").values()])
    assert "theirs" in lab.names("services")
    scheduled = [condition(event["object"], "BrokerScheduled") for event in history]
    assert "CreateFailed" not in [item.get("reason") for item in scheduled]
