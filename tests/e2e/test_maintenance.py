"""Cordon, drain, score and the live state, through the plugin where it has a command."""

import grpc
import pytest

from tests.harness import stand_in
from tests.harness.api import condition
from tests.harness.lab import echo, job_broker, name_of, pod_broker, uid
from tests.harness.processes import Process
from tests.harness.waiting import eventually

SERVICE = {"ports": [{"port": 80}]}


def start(lab, nodes, **spec):
    lab.controller()
    for node in nodes:
        lab.agent(node)
    lab.configure()
    lab.wait_members(nodes)
    lab.edit(**spec)


def test_drain_moves_a_broker_and_lists_other_pods(lab):
    lab.kubelet()
    start(lab, "ab", brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["a"])
    instance = name_of(lab.wait_ready())
    lab.user_pod("viewer", "a", "akri.sh/" + instance)

    lines = lab.vigla("drain", "node/a").splitlines()
    assert lines[0] == "node/a draining"
    assert f"broker {lab.namespace}/a-{instance}-pod has left" in lines
    assert lines[-4:] == [
        f"successor {lab.namespace}/b-{instance}-pod on b is Ready",
        "node/a drained",
        "Other Pods are not evicted:",
        f"  pod {lab.namespace}/viewer on a holds akri.sh/{instance}",
    ]
    eventually(lambda: lab.names("pods") == [f"b-{instance}-pod", "viewer"])
    assert sorted(lab.wait_ready()["status"]["healthyNodes"]) == ["a", "b"]

    assert "viewer on a holds" in lab.vigla("drain", f"instance/{instance}")
    lab.wait_instance("Ready", "False", "Draining", "the Instance is draining")
    assert condition(lab.instance(), "Healthy")["status"] == "True"
    assert lab.names("pods") == ["viewer"]

    lab.vigla("cordon", "node/b")
    lab.vigla("uncordon", f"instance/{instance}")
    lab.wait_instance("BrokerScheduled", "False", "Draining", "a is draining; b is cordoned")
    assert lab.vigla("uncordon", "node/a", "nodes/b") == "node/a uncordoned\nnode/b uncordoned\n"
    lab.wait_ready()


def test_drain_gives_up_after_its_timeout(lab):
    lab.kubelet().stuck_nodes.add("a")
    start(lab, "a", brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["a"])

    assert "brokers are left after 1s" in lab.vigla("drain", "node/a", "--timeout=1s", code=1)


def test_drain_does_not_wait_for_a_dead_node_or_after_an_uncordon(lab):
    lab.kubelet().stuck_nodes.add("a")
    start(lab, "a", brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["a"])

    drain = Process("drain", lab.plugin_command("drain", "a"), lab.directory).start()
    lab.cleanup.callback(drain.kill)
    eventually(lambda: "is terminating" in drain.log())
    lab.vigla("uncordon", "a")
    assert drain.popen.wait(30) == 1 and "has ended the drain" in drain.log()

    lab.set_node_ready("a", False)
    said = lab.vigla("drain", "a")
    assert "may still run there\n" in said and said.endswith("node/a drained\n")


def test_a_second_drain_takes_no_stranded_broker_for_a_successor(lab):
    lab.kubelet().stuck_nodes.add("a")
    start(lab, "a", brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["a"] and lab.wait_ready())

    lab.vigla("drain", "a", "--timeout=1s", code=1)
    eventually(lambda: "RolloutInProgress" in str(lab.get("configurations", "cam")["status"]))
    lab.set_node_ready("a", False)
    assert lab.vigla("drain", "a", "--timeout=20s").endswith("node/a drained\n")


def test_drain_moves_a_job(lab):
    lab.kubelet()
    start(lab, "ab", brokerSpec=job_broker())
    eventually(lambda: lab.broker_nodes() == ["a"])

    lab.vigla("drain", "node/a")
    eventually(lambda: lab.broker_nodes() == ["b"])
    lab.wait_ready()


@pytest.mark.parametrize("kind", ["instance", "node"])
def test_cordon_closes_free_slots_and_drain_all(lab, kind):
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(capacity=2)
    instance = name_of(eventually(lab.instance))
    target = "node/a" if kind == "node" else f"instance/{instance}"
    plugin, pool = kubelet.plugin(instance), kubelet.plugin("cam")
    kubelet.in_use[instance] = [f"{instance}-0"]
    plugin.allocate(f"{instance}-0")

    assert lab.vigla("cordon", target) == f"{target} cordoned\n"
    eventually(lambda: plugin.healthy() == [f"{instance}-0"] and not pool.healthy())
    with pytest.raises(grpc.RpcError, match="is Cordoned"):
        plugin.allocate(f"{instance}-1")

    lab.vigla("drain", target)
    eventually(lambda: not plugin.healthy())
    assert lab.usage() == {f"{instance}-0": "a"}

    lab.vigla("uncordon", target)
    eventually(lambda: len(plugin.healthy()) == 2 and pool.healthy())


def test_score_of_a_node_places_brokers(lab):
    lab.kubelet()
    for node, score in {"a": "10", "b": "lots", "c": "90"}.items():
        lab.node(node)
        lab.annotate("nodes", node, score=score)
    start(lab, "abc", capacity=2, brokerSpec=pod_broker())

    eventually(lambda: lab.broker_nodes() == ["b", "c"])
    eventually(
        lambda: [
            event
            for event in lab.api.list("events", "default", fieldSelector="type=Warning")
            if '"lots" is not a whole number' in event["message"]
        ]
    )


def test_score_of_a_device_orders_the_pool(lab):
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(handler=echo("one", "two", "three"))
    eventually(lambda: len(kubelet.plugin("cam").healthy()) == 3)
    first, _, last = lab.instances()

    # Once the agent shows the second change, it has seen the first.
    lab.annotate("instances", name_of(last), score="51")
    lab.annotate("instances", name_of(first), state="Cordoned")
    eventually(lambda: len(kubelet.plugin("cam").healthy()) == 2)
    granted = kubelet.plugin("cam").allocate("cam-0").variables
    assert last["spec"]["brokerProperties"].items() <= granted.items()


def test_bad_state_is_a_warning_and_is_ignored(lab):
    lab.kubelet()
    start(lab, "a")
    lab.annotate("instances", name_of(lab.instance()), state="draining\x1b[2J")

    (event,) = lab.wait_event("InvalidAnnotation", r'"draining\u001b[2J" is not Cordoned or')
    assert event["type"] == "Warning"
    lab.edit(brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["a"])


def resources(lab):
    return {row["kind"]: row for row in lab.instance()["status"]["resources"]}


def test_live_state_rides_on_the_conditions(lab):
    kubelet = lab.kubelet()
    history = lab.record("instances")
    start(lab, "a", brokerSpec=pod_broker(), instanceServiceSpec=SERVICE)
    eventually(lambda: resources(lab)["Pod"]["health"] == "Healthy")

    (pod,), rows = lab.list("pods"), resources(lab)
    assert rows["Pod"] | {"updatedAt": ""} == {
        "kind": "Pod",
        "name": name_of(pod),
        "uid": uid(pod),
        "parents": [uid(lab.instance())],
        "node": "a",
        "health": "Healthy",
        "message": "",
        "synced": True,
        "createdAt": pod["metadata"]["creationTimestamp"],
        "updatedAt": "",
    }

    lab.vigla("cordon", "node/a")
    eventually(lambda: "Cordoned" in lab.vigla("nodes"))
    kubelet.behave(stand_in.crash_looping)
    lab.wait_instance("Ready", "False", "BrokerNotReady", "crash loop")
    assert "exit code 3" in resources(lab)["Pod"]["message"]
    assert resources(lab)["Service"] == rows["Service"]

    statuses = [event["object"]["status"] for event in history]
    for old, new in zip(statuses, statuses[1:], strict=False):
        assert (
            old.get("resources") == new.get("resources") or old["conditions"] != new["conditions"]
        )

    lab.edit(brokerSpec=pod_broker("broker:2"))
    eventually(lambda: resources(lab)["Pod"]["synced"] is False)
    assert '"syncState": "OutOfSync"' in lab.vigla("tree", "-ojson")


def test_live_state_has_a_job_and_its_pod(lab):
    lab.kubelet(stand_in.succeeded)
    start(lab, "a", brokerSpec=job_broker())

    eventually(lambda: resources(lab)["Job"]["message"] == "The Job has completed.")
    eventually(lambda: resources(lab)["Pod"]["health"] == "Healthy")
    assert resources(lab)["Pod"]["parents"] == [resources(lab)["Job"]["uid"]]


def test_a_jobs_pods_cause_no_writes_of_their_own(lab):
    lab.kubelet()
    start(lab, "a", brokerSpec=job_broker(parallelism=4, completions=4))
    eventually(lambda: lab.list("jobs")[0]["status"]["ready"] == 4)
    eventually(lambda: resources(lab)["Job"]["health"] == "Healthy")
    history = lab.record("instances")

    for left, pod in zip((3, 2, 1), lab.list("pods"), strict=False):
        lab.patch("pods", f"{name_of(pod)}/status", {"status": stand_in.succeeded(pod)})
        eventually(lambda left=left: lab.list("jobs")[0]["status"]["active"] == left)
    said = [str(event["object"]["status"]["conditions"]) for event in history]
    assert all(old != new for old, new in zip(said, said[1:], strict=False))
