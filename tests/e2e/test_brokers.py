"""Pods, Jobs and Services. A stand-in plays the kubelet; the Job controller, the garbage collector
and admission are real."""

import time

import pytest

from tests.harness import stand_in
from tests.harness.api import condition, is_ready
from tests.harness.lab import echo, job_broker, name_of, pod_broker, uid
from tests.harness.waiting import eventually

POD = "a-cam-8120fe-pod"
PORT_80 = {"ports": [{"port": 80}]}


@pytest.fixture
def kubelet(lab):
    lab.controller()
    return lab.kubelet()


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


def test_pod_and_services_are_as_akri_makes_them(lab, kubelet):
    lab.agent("a")
    resources = {"resources": {"limits": {"{{PLACEHOLDER}}": "1"}}}
    spec = {
        "initContainers": [{"name": "init", "image": "x", **resources}],
        "containers": [{"name": "main", "image": "x", **resources}],
    }
    configuration = lab.configure(
        brokerSpec={"brokerPodSpec": spec},
        instanceServiceSpec={**PORT_80, "selector": {"tier": "edge"}},
        configurationServiceSpec=PORT_80,
    )
    instance = lab.wait_ready()
    lab.wait_instance("BrokerScheduled", "True", "AllResourcesScheduled", POD, "cam-8120fe-svc")
    lab.wait_instance("BrokerReady", "True", "AllResourcesReady")
    kinds = [item["type"] for item in instance["status"]["conditions"]]
    assert kinds == ["Healthy", "BrokerScheduled", "BrokerReady", "Ready"]

    pod = lab.get("pods", POD)
    assert pod["metadata"]["labels"] == {
        "app": POD,
        "controller": "akri.sh",
        "akri.sh/configuration": "cam",
        "akri.sh/instance": "cam-8120fe",
        "akri.sh/target-node": "a",
    }
    (owner,) = pod["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"], owner["blockOwnerDeletion"]) == (uid(instance), 1, 1)
    for container in pod["spec"]["initContainers"] + pod["spec"]["containers"]:
        assert container["resources"]["limits"] == {"akri.sh/cam-8120fe": "1"}

    assert lab.get("services", "cam-8120fe-svc")["spec"]["selector"] == {
        "tier": "edge",
        "controller": "akri.sh",
        "akri.sh/instance": "cam-8120fe",
    }
    shared = eventually(lambda: lab.get("services", "cam-svc"))
    assert shared["spec"]["selector"] == {"controller": "akri.sh", "akri.sh/configuration": "cam"}
    assert shared["metadata"]["ownerReferences"][0]["uid"] == uid(configuration)


def test_broker_ready_names_each_cause(lab, kubelet):
    kubelet.behave(stand_in.unscheduled)
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker())

    def expect(*parts):
        lab.wait_instance("BrokerReady", "False", "BrokerNotReady", POD, *parts)
        lab.wait_instance("Ready", "False", "BrokerNotReady", POD, *parts)

    expect("waiting to be scheduled")
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    refusal["message"] = "0/1 nodes are available: 1 Insufficient cpu."
    lab.patch("pods", f"{POD}/status", {"status": {"conditions": [refusal]}})
    expect("unschedulable", "Insufficient cpu")
    kubelet.behave(stand_in.missing_image)
    expect("cannot pull image broker:1", "manifest unknown")
    kubelet.behave(stand_in.crash_looping)
    expect("crash loop", "exit code 3")
    kubelet.behave(stand_in.running)
    lab.wait_ready()

    kubelet.stuck_nodes.add("a")
    lab.delete("pods", POD)
    expect("is terminating")


def test_failed_pod_is_replaced_with_back_off(lab, kubelet):
    kubelet.behave(stand_in.rejected)
    lab.agent("a")
    started = time.monotonic()
    lab.configure(brokerSpec=pod_broker())

    lab.wait_instance("BrokerReady", "False", "BrokerFailed", "UnexpectedAdmissionError")
    eventually(lambda: len(lab.requests("pods", ["create"])) >= 3)
    assert time.monotonic() - started >= 2
    kubelet.behave(stand_in.running)
    lab.wait_ready()


@pytest.mark.parametrize("policy", ["Always", "OnFailure"])
def test_broker_that_a_shutdown_left_succeeded_is_replaced(lab, kubelet, policy):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker(restartPolicy=policy))
    lab.wait_ready()
    pod = lab.get("pods", POD)

    lab.set_node_ready("a", False)
    lab.patch("pods", f"{POD}/status", {"status": stand_in.shut_down(pod)})
    lab.wait_instance("Ready", "False", "BrokerFailed", "was stopped", "imminent node shutdown")
    lab.set_node_ready("a", True)
    lab.wait_ready()
    assert uid(lab.get("pods", POD)) != uid(pod)


def test_deleted_pod_is_replaced_and_missed_meanwhile(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker())
    lab.wait_ready()
    history = lab.record("instances")

    for _ in range(2):
        before = uid(lab.get("pods", POD))
        lab.delete("pods", POD, gracePeriodSeconds=0)
        eventually(lambda before=before: uid(lab.get("pods", POD)) != before)

    verdicts = [condition(event["object"], "BrokerScheduled") for event in history]
    assert any(item["reason"] == "ResourcesMissing" and POD in item["message"] for item in verdicts)


def refuse_for_no_image(lab):
    return pod_broker(image=""), "image: Required value", lambda: lab.edit(brokerSpec=pod_broker())


def refuse_for_a_misspelt_field(lab):
    def cure():
        lab.edit(brokerSpec={"brokerPodSpec": {"hostNetwrk": None}})

    return pod_broker(hostNetwrk=True), 'unknown field "spec.hostNetwrk"', cure


def refuse_for_a_quota(lab):
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    lab.api.create("resourcequotas", lab.namespace, {"metadata": {"name": "none"}, "spec": spec})
    eventually(lambda: lab.get("resourcequotas", "none")["status"]["used"])
    broker = pod_broker(activeDeadlineSeconds=600)
    return broker, "exceeded quota: none", lambda: lab.delete("resourcequotas", "none")


def refuse_for_pod_security(lab):
    def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        lab.api.patch("namespaces", None, lab.namespace, {"metadata": {"labels": labels}})

    enforce("baseline")
    return pod_broker(hostPID=True), "violates PodSecurity", lambda: enforce("privileged")


@pytest.mark.parametrize(
    "arrange",
    [refuse_for_no_image, refuse_for_a_misspelt_field, refuse_for_a_quota, refuse_for_pod_security],
)
def test_refused_broker_affects_only_itself(lab, kubelet, arrange):
    lab.agent("a")
    broker, quoted, cure = arrange(lab)
    started = time.monotonic()
    lab.configure(brokerSpec=broker)
    lab.configure("other", brokerSpec=pod_broker())

    lab.wait_instance("BrokerScheduled", "False", "CreateFailed", POD, quoted)
    lab.wait_instance("Ready", "False", "CreateFailed", quoted)
    lab.wait_ready(of="other")

    def refusals():
        return [item for item in lab.requests("pods") if item["responseStatus"]["code"] >= 400]

    eventually(lambda: len(refusals()) >= 2)
    assert len(refusals()) <= 1 + time.monotonic() - started
    cure()
    lab.wait_ready()


def test_pod_of_another_owner_is_never_touched(lab, kubelet):
    lab.agent("a")
    labels = {"controller": "akri.sh", "akri.sh/instance": "cam-8120fe"}
    body = {"metadata": {"name": POD, "labels": labels}, "spec": pod_broker()["brokerPodSpec"]}
    theirs = lab.api.create("pods", lab.namespace, body)
    lab.configure(brokerSpec=pod_broker())

    lab.wait_instance("BrokerScheduled", "False", "CreateFailed", "does not own it")
    lab.edit(capacity=0)
    assert not condition(lab.wait_ready(), "BrokerScheduled")
    assert uid(lab.get("pods", POD)) == uid(theirs)
    assert not lab.requests("pods", ["delete", "patch", "update"])


def test_broker_that_lost_its_label_gets_it_back(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker())
    lab.wait_ready()

    before = lab.patch("pods", POD, {"metadata": {"labels": {"controller": None}}})
    eventually(lambda: lab.get("pods", POD)["metadata"]["labels"]["controller"] == "akri.sh")
    assert uid(lab.get("pods", POD)) == uid(before)
    lab.wait_ready()


def test_no_eligible_node(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker(nodeSelector={"gpu": "yes"}))
    lab.wait_instance("BrokerScheduled", "False", "NoEligibleNode", "a does not match")
    lab.wait_instance("BrokerReady", "False", "BrokerNotReady")

    lab.kubectl("cordon", "a")
    lab.kubectl("label", "node", "a", "gpu=yes")
    lab.wait_instance("BrokerScheduled", "False", "Cordoned", "a is cordoned")
    lab.kubectl("uncordon", "a")
    lab.wait_ready()


def test_taints_and_affinity_choose_the_node_and_move_no_broker(lab, kubelet):
    for node in "abc":
        lab.agent(node)
    lab.kubectl("taint", "node", "a", "node-role.kubernetes.io/control-plane:NoSchedule")
    lab.kubectl("taint", "node", "c", "site=far:NoExecute")
    term = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["b"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    lab.configure(brokerSpec=pod_broker(affinity={"nodeAffinity": required}))
    lab.wait_instance(
        "BrokerScheduled",
        "False",
        "NoEligibleNode",
        "a has the taint node-role.kubernetes.io/control-plane:NoSchedule",
        "b does not match the broker's required node affinity",
        "c has the taint site=far:NoExecute",
    )

    lab.edit(brokerSpec=pod_broker(tolerations=[{"key": "site", "value": "far"}]))
    lab.wait_ready()
    pods = lab.uids("pods")
    assert lab.broker_nodes() == ["c"]

    lab.kubectl("taint", "node", "c", "later:NoSchedule")
    lab.kubectl("taint", "node", "a", "node-role.kubernetes.io/control-plane-")
    lab.edit(capacity=2)
    eventually(lambda: lab.broker_nodes() == ["a", "c"])
    assert pods.items() < lab.uids("pods").items()


@pytest.mark.parametrize("kind", ["pods", "jobs"])
def test_tolerations_that_admission_adds_count(lab, kubelet, kind):
    lab.agent("a")
    lab.kubectl("taint", "node", "a", "sandbox:NoSchedule")
    runtimes = "/apis/node.k8s.io/v1/runtimeclasses"
    scheduling = {"tolerations": [{"key": "sandbox", "operator": "Exists"}]}
    body = {"metadata": {"name": lab.namespace}, "handler": "runsc", "scheduling": scheduling}
    lab.api.request("POST", runtimes, body)
    lab.cleanup.callback(lab.api.request, "DELETE", f"{runtimes}/{lab.namespace}")

    broker = pod_broker(runtimeClassName=lab.namespace, restartPolicy="OnFailure")
    if kind == "jobs":
        broker = {"brokerJobSpec": {"template": {"spec": broker["brokerPodSpec"]}}}
    lab.configure(brokerSpec=broker)
    lab.wait_ready()
    assert lab.broker_nodes() == ["a"]


def test_broker_moves_off_a_dead_node_without_force(lab, kubelet):
    dying = lab.agent("a", "--lease-duration=2s")
    lab.configure(brokerSpec=pod_broker())
    lab.wait_ready()
    lab.agent("b")
    lab.wait_members(["a", "b"])
    assert lab.names("pods") == [POD]

    dying.kill()
    kubelet.stuck_nodes.add("a")
    lab.set_node_ready("a", False)
    kubelet.behave(
        lambda pod: (stand_in.starting if name_of(pod) == POD else stand_in.running)(pod)
    )

    lab.wait_instance("BrokerReady", "True", "AllResourcesReady", "b-cam-8120fe-pod")
    assert lab.get("pods", POD)["metadata"]["deletionGracePeriodSeconds"] == 30


def test_brokers_spread_over_nodes(lab, kubelet):
    lab.agent("a")
    lab.agent("b")
    lab.configure(handler=echo(*"123456"))
    eventually(lambda: [len(item["status"]["healthyNodes"]) for item in lab.instances()] == [2] * 6)

    lab.edit(brokerSpec=pod_broker())
    eventually(lambda: len(lab.names("pods")) == 6)
    assert [name[0] for name in lab.names("pods")] == list("aaabbb")


def test_pods_roll_one_at_a_time_even_across_a_restart(lab, kubelet):
    lab.agent("a", "--lease-duration=2s")
    lab.configure(handler=echo(*"123"), brokerSpec=pod_broker())
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady", "3 of 3")

    def images():
        return sorted(map(image_of, lab.list("pods")))

    kubelet.behave(
        lambda pod: (stand_in.running if image_of(pod) != "broker:2" else stand_in.starting)(pod)
    )
    lab.edit(brokerSpec=pod_broker("broker:2"))
    eventually(lambda: images() == ["broker:1", "broker:1", "broker:2"])
    lab.daemons[0].kill()
    lab.daemons[0].start()
    lab.wait_heartbeats("a", 4)
    assert images() == ["broker:1", "broker:1", "broker:2"]

    # The stuck Pod goes first and without waiting; then the others, one by one.
    history = lab.record("pods")
    lab.edit(brokerSpec=pod_broker("broker:3"))
    eventually(lambda: images() == ["broker:3"] * 3)
    down, most_down = set(), 0
    for event in history:
        pod = event["object"]
        serves = is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
        (down.discard if serves else down.add)(name_of(pod))
        most_down = max(most_down, len(down))
    assert most_down == 1


def test_broker_properties_follow_edits_and_restart_nothing(lab, kubelet):
    lab.agent("a")
    lab.agent("b")
    lab.configure(brokerSpec=pod_broker())
    lab.wait_members(["a", "b"])
    lab.wait_ready()
    pods = lab.uids("pods")

    for site in ("north", "south", None):
        lab.edit(brokerProperties={"SITE": site})
        eventually(lambda site=site: lab.instance()["spec"]["brokerProperties"].get("SITE") == site)
        lab.wait_ready()
    assert lab.uids("pods") == pods


def test_job_runs_once_per_spec(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=job_broker(backoffLimit=0, ttlSecondsAfterFinished=0))
    lab.wait_instance("BrokerReady", "True", "AllResourcesReady", "Job cam-8120fe-1-job is Ready")
    assert lab.list("pods")[0]["metadata"]["labels"]["controller"] == "akri.sh"

    kubelet.behave(stand_in.missing_image)
    lab.wait_instance("BrokerReady", "False", "BrokerNotReady", "0 of 1", "cannot pull image")
    kubelet.behave(stand_in.succeeded)
    lab.wait_instance("BrokerReady", "True", "AllResourcesReady", "has completed")
    jobs = lab.uids("jobs")

    lab.edit(capacity=3)
    eventually(lambda: lab.wait_ready()["spec"]["capacity"] == 3)
    assert lab.uids("jobs") == jobs

    kubelet.behave(stand_in.failed)
    lab.edit(brokerSpec=job_broker("broker:2"))
    lab.wait_instance("BrokerReady", "False", "BrokerFailed", "BackoffLimitExceeded", "exit code 7")
    assert lab.names("jobs") == ["cam-8120fe-3-job"]


def test_service_edits(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker(), instanceServiceSpec=PORT_80)
    lab.wait_ready()

    def service():
        return lab.get("services", "cam-8120fe-svc")["spec"]

    address = service()["clusterIP"]
    lab.edit(instanceServiceSpec={"ports": [{"port": 99999}]})
    lab.wait_instance("BrokerScheduled", "False", "CreateFailed", "99999")
    lab.edit(instanceServiceSpec={"ports": [{"port": 81, "targetPrt": 1}]})
    lab.wait_instance("Ready", "False", "CreateFailed", 'unknown field "spec.ports[0].targetPrt"')
    lab.edit(instanceServiceSpec={"ports": [{"port": "81"}]})
    lab.wait_instance("Ready", "False", "CreateFailed", "cannot unmarshal string")
    lab.edit(instanceServiceSpec={"ports": [{"port": 81}]})
    eventually(lambda: service()["ports"][0]["port"] == 81)
    assert service()["clusterIP"] == address

    lab.edit(instanceServiceSpec={"clusterIP": "192.0.2.1"})
    lab.wait_instance("BrokerScheduled", "False", "CreateFailed", "may not change once set")
    assert service()["clusterIP"] == address

    lab.edit(instanceServiceSpec={"clusterIP": "None"})
    eventually(lambda: service()["clusterIP"] == "None")
    lab.edit(instanceServiceSpec={"clusterIP": None})
    eventually(lambda: service()["clusterIP"] != "None")
    lab.edit(instanceServiceSpec=None)
    eventually(lambda: not lab.list("services"))


def test_refused_configuration_service(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker(), configurationServiceSpec={"type": "ClusterIP"})

    lab.wait_configuration("Ready", "False", "CreateFailed", "cam-svc", "ports: Required value")
    lab.edit(configurationServiceSpec=PORT_80)
    lab.wait_configuration("Ready", "True", "AllConditionsTrue")


def test_orphan_keeps_its_broker_and_is_adopted_again(lab, kubelet):
    lab.agent("a")
    lab.configure(brokerSpec=pod_broker())
    before, pods = lab.wait_ready(), lab.uids("pods")

    lab.delete("configurations", "cam", propagationPolicy="Orphan")
    lab.wait_instance("BrokerScheduled", "Unknown", "ConfigurationNotFound")
    configuration = lab.configure(brokerSpec=pod_broker())

    eventually(
        lambda: lab.instance()["metadata"]["ownerReferences"][0]["uid"] == uid(configuration)
    )
    after = lab.wait_ready()
    assert (uid(after), lab.uids("pods")) == (uid(before), pods)


def test_longest_names_work(lab, kubelet):
    name = ".".join(["9" + "x" * 61] * 4)
    lab.agent(name)
    lab.configure(
        name, brokerSpec=pod_broker(), instanceServiceSpec=PORT_80, configurationServiceSpec=PORT_80
    )

    lab.wait_ready(of=name)
    lab.wait_configuration("Ready", "True", "AllConditionsTrue", of=name)
    lab.wait_event("BrokerCreated")
    assert len(lab.list("services")) == 2

    lab.edit(name, brokerSpec={"brokerPodSpec": None, **job_broker()})
    lab.wait_instance("BrokerReady", "True", "AllResourcesReady", "Job", of=name)
