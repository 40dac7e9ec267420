"""Eight cameras on two nodes: placement, rolls, drains and rebalances."""

import collections
import time

from tests.harness import stand_in
from tests.harness.api import condition, is_ready
from tests.harness.lab import echo, name_of, pod_broker, seconds, static, uid
from tests.harness.waiting import eventually

CAMERAS = echo(*map(str, range(8)))
QUICK = {"minReadySeconds": 0}


def start(lab, handler=CAMERAS, **spec):
    lab.controller()
    kubelet = lab.kubelet()
    for node in "ab":
        lab.agent(node)
        eventually(lambda node=node: lab.get("leases", f"vigla-agent-{node}"))
    lab.configure(handler=handler, brokerSpec=pod_broker(), **spec)
    wait_complete(lab)
    return kubelet


def wait_complete(lab):
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady", "8 of 8")
    lab.wait_configuration("BrokersUpdated", "True", "RolloutComplete", "8 of 8")


def spread(lab):
    return dict(collections.Counter(lab.broker_nodes()))


def most_down_at_once(events):
    """Of eight brokers that were all Ready when the recording began."""
    is_up, most = {}, 0
    for event in events:
        pod = event["object"]
        is_going = event["type"] == "DELETED" or "deletionTimestamp" in pod["metadata"]
        is_up[pod["metadata"]["labels"]["akri.sh/instance"]] = is_ready(pod) and not is_going
        most = max(most, [*is_up.values()].count(False))
    return most


def test_brokers_are_spread_evenly_and_again_after_a_drain(lab):
    start(lab, rollout={**QUICK, "maxUnavailable": 3})
    assert spread(lab) == {"a": 4, "b": 4}
    events = lab.record("pods")

    assert lab.vigla("drain", "a").count("is Ready") == 4
    assert spread(lab) == {"b": 8}
    assert all(condition(pod, "Ready")["status"] == "True" for pod in lab.list("pods"))

    lab.vigla("uncordon", "a")
    before = {*lab.uids("pods").values()}
    assert lab.vigla("rebalance").endswith("/cam rebalanced\n")
    assert spread(lab) == {"a": 4, "b": 4}
    assert len(before & {*lab.uids("pods").values()}) == 4
    assert most_down_at_once(events) <= 3


def test_a_restart_replaces_each_broker_in_its_turn(lab):
    start(lab, rollout={**QUICK, "maxUnavailable": "25%"})
    before, events = lab.uids("pods"), lab.record("pods")

    assert lab.vigla("rollout", "restart", "cam") == "configuration.akri.sh/cam restarted\n"
    said = lab.vigla("rollout", "status", "configuration/cam")
    assert said.endswith('configuration "cam" successfully rolled out\n')

    after = lab.uids("pods")
    assert after.keys() == before.keys() and not {*after.values()} & {*before.values()}
    assert most_down_at_once(events) == 2


def test_a_bad_image_takes_down_one_broker_and_status_says_why(lab):
    kubelet = start(lab, rollout=QUICK)
    before = {*lab.uids("pods").values()}
    kubelet.behave(
        lambda pod: (stand_in.missing_image if "typo" in str(pod) else stand_in.running)(pod)
    )

    lab.edit(brokerSpec=pod_broker("typo"))
    said = lab.vigla("rollout", "status", "cam", code=1)
    assert "1 of 8 brokers are up to date" in said and "cannot pull image typo" in said
    assert lab.wait_event("RolloutHalted")[0]["type"] == "Warning"
    assert "The roll is halted" in lab.vigla("drain", "b", "--timeout=2s", code=1)
    lab.vigla("uncordon", "b")

    lab.edit(brokerSpec=pod_broker())
    lab.vigla("rollout", "status", "cam")
    assert len(before - {*lab.uids("pods").values()}) <= 2


def test_a_broker_that_was_broken_before_holds_up_no_drain(lab):
    kubelet = start(lab, rollout=QUICK)
    broken = lab.list("pods")[0]["metadata"]["labels"]["akri.sh/instance"]
    kubelet.behave(
        lambda pod: (stand_in.crash_looping if broken in name_of(pod) else stand_in.running)(pod)
    )
    since = seconds(lab.wait_event("BrokerNotReady", "crash")[0]["eventTime"])
    # What breaks within a few seconds of a roll's start counts as part of it.
    eventually(lambda: time.time() > since + 8)

    assert lab.vigla("drain", "a").count("is Ready") == 3
    assert eventually(lambda: spread(lab) == {"b": 8})


def test_an_edit_of_all_listed_devices_rolls(lab):
    address = lab.plane.etcd_url.removeprefix("http://")

    def listed(site):
        return static(
            *({"id": str(n), "tcp": address, "properties": {"S": site}} for n in range(8))
        )

    start(lab, listed("north"), rollout=QUICK)
    before, events = {*lab.uids("pods").values()}, lab.record("pods")

    lab.edit(discoveryHandler=listed("south"))
    eventually(lambda: not before & {*lab.uids("pods").values()})
    wait_complete(lab)
    assert most_down_at_once(events) == 1


def test_metadata_and_properties_reach_brokers(lab):
    start(lab, rollout={**QUICK, "maxUnavailable": "100%"})
    before = lab.uids("pods")

    lab.edit(brokerProperties={"S": "x"}, brokerSpec={"metadata": {"labels": {"tier": "edge"}}})
    lab.wait_configuration("BrokersUpdated", "True", "RolloutComplete", "8 started with older")
    pods = eventually(lambda: lab.api.list("pods", lab.namespace, labelSelector="tier=edge")[7:])
    assert uid(pods[0]) == before[name_of(pods[0])]
    assert "OutOfSync" in lab.vigla("tree", "-o", "json")

    lab.edit(brokerSpec={"metadata": {"annotations": {"example.com/scrape": "yes"}}})
    lab.vigla("rollout", "status", "cam")
    assert {pod["metadata"]["annotations"]["example.com/scrape"] for pod in lab.list("pods")} == {
        "yes"
    }
    assert "OutOfSync" not in lab.vigla("tree", "-o", "json")


def test_rollout_explains_misuse(lab):
    lab.configure()
    assert "has no brokers" in lab.vigla("rollout", "status", "cam", code=1)
    assert "no Configuration other" in lab.vigla("rollout", "restart", "other", code=1)
    assert "neither status nor restart" in lab.vigla("rollout", "undo", "cam", code=2)
    assert "no broker Pods" in lab.vigla("rebalance", code=1)

    lab.edit(brokerSpec=pod_broker())
    assert "to be observed" in lab.vigla("rollout", "status", "cam", "--watch=false")
    assert "not finished after 1s" in lab.vigla("rollout", "status", "cam", "--timeout=1s", code=1)


def test_an_agent_that_names_a_bystander_evicts_nothing(lab):
    lab.controller()
    lab.kubelet()
    agent, kubelet = lab.agent_with_kubelet("a", "--lease-duration=2s")
    lab.node("b")
    lab.configure(capacity=3, gracePeriodSeconds=0, workloads={"onDeviceLost": "Evict"})
    name = name_of(lab.wait_ready())
    pods = [
        ("holder", "a", "akri.sh/cam"),
        ("far", "b", "akri.sh/cam"),
        ("other", "a", "akri.sh/x"),
    ]
    for number, (pod, node, resource) in enumerate(pods):
        lab.user_pod(pod, node, resource)
        kubelet.plugin(name).allocate(f"{name}-{number}")
        kubelet.users[lab.namespace, pod] = {name: [f"{name}-{number}"]}
    eventually(lambda: len(lab.instance()["status"]["holders"]) == 3)

    agent.unplug()
    eventually(lambda: lab.names("pods") == ["far", "other"])
    lab.wait_heartbeats("a", 2)
    assert [entry["objectRef"]["name"] for entry in lab.requests("pods")] == ["holder"]


def test_a_large_roll_halts_in_time_and_its_status_catches_up(lab):
    """From 200 Instances on, the status that only tells of progress is held back."""
    lab.controller()
    lab.kubelet(
        lambda pod: stand_in.crash_looping(pod)
        if "bad" in str(pod["spec"])
        else stand_in.running(pod)
    )
    lab.agent("a")
    rollout = {**QUICK, "maxUnavailable": 20}
    lab.configure(handler=echo(*map(str, range(200))), brokerSpec=pod_broker(), rollout=rollout)

    def status():
        return lab.get("configurations", "cam")["status"]

    def images():
        return collections.Counter(
            pod["spec"]["containers"][0]["image"] for pod in lab.list("pods")
        )

    eventually(lambda: status()["readyInstances"] == 200, timeout=120, interval=0.5)
    lab.edit(brokerSpec=pod_broker("bad"))
    lab.wait_configuration("BrokersUpdated", "False", "RolloutHalted")
    eventually(lambda: status()["readyInstances"] == images()["broker:1"], interval=0.5)
    assert 180 <= images()["broker:1"] < 200

    lab.edit(brokerSpec=pod_broker("broker:2"))
    eventually(lambda: images() == {"broker:2": 200}, timeout=120, interval=0.5)
    lab.wait_configuration("BrokersUpdated", "True", "RolloutComplete", "200 of 200")

    def named_in_status():
        return {row["uid"] for each in lab.instances() for row in each["status"]["resources"]}

    eventually(lambda: named_in_status() == {*lab.uids("pods").values()}, timeout=60, interval=0.5)
