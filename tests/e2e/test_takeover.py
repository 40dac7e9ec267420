from tests.harness import akri_remains
from tests.harness.control_plane import ControlPlane
from tests.harness.lab import Lab, echo, job_broker, pod_broker
from tests.harness.waiting import eventually

INSTANCE = "cam-8120fe"
SERVICE = {"ports": [{"port": 80}]}
NODES = ("a", "b.example.com")
DELETED_NODE = "gone.example.com"


def leave_behind(plane):
    plane.api.create("namespaces", None, {"metadata": {"name": "plant"}})
    akri = akri_remains.Remains(plane, "plant")
    everyone = (*NODES, DELETED_NODE)
    configuration = akri.configuration(
        "cam",
        everyone,
        discoveryHandler=echo("foo0"),
        capacity=3,
        brokerSpec=pod_broker(),
        instanceServiceSpec=SERVICE,
        configurationServiceSpec=SERVICE,
    )
    usage = {f"{INSTANCE}-{number}": node for number, node in enumerate(everyone)}
    properties = {"DEBUG_ECHO_DESCRIPTION": "foo0"}
    instance = akri.instance(configuration, "8120fe", everyone, properties, usage)

    labels = {"configuration": "cam", "instance": INSTANCE}
    for node in NODES:
        spec = {**pod_broker()["brokerPodSpec"], "nodeName": node}
        akri.broker(
            "pods", f"{node}-{INSTANCE}-pod", instance, {**labels, "target-node": node}, spec
        )
    akri.broker("services", f"{INSTANCE}-svc", instance, {"instance": INSTANCE}, SERVICE)
    akri.broker("services", "cam-svc", configuration, {"configuration": "cam"}, SERVICE)

    others = ["example.com/keep", "backup.example.com"]
    akri.apply("Configuration", "cam", "someone", {"finalizers": others})

    # Vigla's CRD would refuse this one, and its deletion hangs.
    both = {**pod_broker(), **job_broker()}
    akri.configuration("stuck", everyone, discoveryHandler={}, capacity=2000, brokerSpec=both)
    plane.api.delete("configurations", "plant", "stuck")
    akri.apply("Configuration", "bare", "someone")


def uids(plane):
    plurals = ("instances", "pods", "services")
    listed = [item["metadata"] for plural in plurals for item in plane.api.list(plural, "plant")]
    return {item["name"]: (item["uid"], item.get("deletionTimestamp")) for item in listed}


def take_over(plane, directory):
    before = uids(plane)
    plane.install()

    with Lab(plane, directory, owns_plane=True, namespace="plant") as lab:
        lab.kubelet()
        for node in NODES:
            lab.node(node)
        controller = lab.controller()
        for number, node in enumerate(NODES):
            _, kubelet = lab.agent_with_kubelet(node)
            kubelet.in_use[INSTANCE] = [f"{INSTANCE}-{number}"]
            eventually(lambda kubelet=kubelet: len(kubelet.plugin(INSTANCE).healthy()) == 2)

        lab.wait_members(NODES)
        instance = lab.wait_ready()
        assert uids(plane) == before
        assert instance["spec"]["deviceUsage"] == {f"{INSTANCE}-0": "a", f"{INSTANCE}-1": NODES[1]}
        assert [row["synced"] for row in instance["status"]["resources"]] == [True] * 3
        assert "finalizers" not in instance["metadata"]

        eventually(lambda: lab.names("configurations") == ["bare", "cam"])
        lab.wait_configuration("Started", "False", "HandlerNotFound", "name is missing", of="bare")
        left = lab.get("configurations", "cam")["metadata"]["finalizers"]
        assert left == ["example.com/keep", "backup.example.com"]
        assert "write failed" not in controller.log()

        # Adopted, and not just tolerated: an edit reaches them.
        lab.edit(brokerSpec=pod_broker("broker:2"))
        eventually(
            lambda: ["broker:2" in str(pod["spec"]) for pod in lab.list("pods")] == [True] * 2
        )


def test_takeover_keeps_instances_and_brokers(programs, tmp_path):
    plane = ControlPlane(tmp_path, programs)
    try:
        plane.start(install=akri_remains.install_crds)
        leave_behind(plane)
        take_over(plane, tmp_path)
    finally:
        plane.stop()
