"""What an agent's token may not do. All the other tests show what it may."""

import pytest

from tests.harness.api import ApiError
from tests.harness.control_plane import SYSTEM
from tests.harness.lab import Lab, name_of
from tests.harness.waiting import eventually

TIME = "2030-01-01T00:00:00Z"
CONDITION = {
    "type": "Ready",
    "status": "True",
    "reason": "R",
    "message": "",
    "lastTransitionTime": TIME,
}
OWNER = {"apiVersion": "akri.sh/v0", "kind": "Configuration", "name": "cam", "uid": "gone"}


def instance(name, nodes, shared=True, **spec):
    return {
        "apiVersion": "akri.sh/v0",
        "kind": "Instance",
        "metadata": {"name": name, "labels": {f"node.vigla/{node}": "" for node in nodes}},
        "spec": {
            "configurationName": "cam",
            "cdiName": "x",
            "capacity": 4,
            "shared": shared,
            "nodes": nodes,
            **spec,
        },
    }


def row(node):
    return {"node": node, "name": "p", "state": "Failed"}


@pytest.fixture(scope="module")
def lab(plane, tmp_path_factory):
    """b and c share a device with a, and b has one of its own."""
    with Lab(plane, tmp_path_factory.mktemp("policies")) as lab:
        usage = {"s-0": "b", "s-1": "C:cam-0:b", "s-2": "a", "s-3": ""}
        lab.api.create("instances", lab.namespace, instance("s", list("abc"), deviceUsage=usage))
        lab.api.create("instances", lab.namespace, instance("u", ["b"], shared=False))
        status = {"healthyNodes": ["a", "b"], "probes": [row("a"), row("b")]}
        lab.patch("instances", "s/status", {"status": status})
        lab.api.create("leases", lab.namespace, {"metadata": {"name": "vigla-agent-b"}})
        lab.agent_a = plane.client(plane.agent_token("a"))
        yield lab


def refusal(call, *arguments):
    with pytest.raises(ApiError) as caught:
        call(*arguments)
    assert caught.value.status == 403, caught.value
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "patch", "cause"),
    [
        ("s", {"spec": {"nodes": ["a", "b"]}}, "own entry in spec.nodes"),
        ("s", {"spec": {"nodes": list("abcd")}}, "own entry in spec.nodes"),
        ("s/status", {"status": {"healthyNodes": ["a"]}}, "own entry in status.healthyNodes"),
        ("s/status", {"status": {"healthyNodes": list("abc")}}, "own entry in status.healthyNodes"),
        ("s/status", {"status": {"probes": [row("a")]}}, "own rows"),
        ("s/status", {"status": {"probes": [row("a"), row("b"), row("c")]}}, "own rows"),
        ("s/status", {"status": {"probes": [{**row("b"), "state": "Unknown"}]}}, "own rows"),
        ("s/status", {"status": {"conditions": [CONDITION]}}, "the controller's"),
        ("s/status", {"status": {"observedGeneration": 7}}, "the controller's"),
        ("s/status", {"status": {"gracePeriods": []}}, "the controller's"),
        ("s/status", {"status": {"resources": []}}, "the controller's"),
        ("s", {"spec": {"deviceUsage": {"s-0": "a"}}}, "only free slots"),
        ("s", {"spec": {"deviceUsage": {"s-0": None}}}, "only free slots"),
        ("s", {"spec": {"deviceUsage": {"s-1": ""}}}, "only free slots"),
        ("s", {"spec": {"deviceUsage": {"s-2": "b"}}}, "only free slots"),
        ("s", {"spec": {"deviceUsage": {"s-3": "C:cam-0:ba"}}}, "only free slots"),
        ("s", {"spec": {"deviceUsage": {"s-4": "b"}}}, "only free slots"),
        ("s", {"metadata": {"labels": {"node.vigla/b": None}}}, "own label"),
        ("s", {"metadata": {"labels": {"node.vigla/ab": ""}}}, "own label"),
        ("s", {"metadata": {"annotations": {"vigla/state": "Draining"}}}, "annotations"),
        ("s", {"metadata": {"finalizers": ["example.com/stay"]}}, "no finalizer"),
        ("s", {"metadata": {"ownerReferences": [{**OWNER, "kind": "Pod"}]}}, "owner"),
        ("s", {"spec": {"shared": False}}, "unshared Instance"),
        ("u", {"spec": {"nodes": ["b", "a"]}}, "unshared Instance"),
        ("u", {"spec": {"shared": True}}, "unshared Instance"),
        ("u", {"spec": {"deviceUsage": {"u-0": "a"}}}, "unshared Instance"),
    ],
)
def test_forbidden_change_of_an_instance(lab, name, patch, cause):
    assert cause in refusal(lab.agent_a.patch, "instances", lab.namespace, name, patch)


def test_forbidden_creations_and_leases(lab):
    api, namespace = lab.agent_a, lab.namespace
    assert "spec.nodes" in refusal(api.create, "instances", namespace, instance("n", ["b"]))
    taken = instance("n", ["a"], deviceUsage={"n-0": "b"})
    assert "free slots" in refusal(api.create, "instances", namespace, taken)

    renewal = {"spec": {"holderIdentity": "a"}}
    assert "is for node a" in refusal(api.patch, "leases", namespace, "vigla-agent-b", renewal)
    for name, holder in (("vigla-controller", "a"), ("vigla-agent-c", "c"), ("vigla-agent-a", "b")):
        lease = {"metadata": {"name": name}, "spec": {"holderIdentity": holder}}
        assert "is for node a" in refusal(api.create, "leases", namespace, lease)


def test_what_rbac_does_not_give(lab):
    api, namespace = lab.agent_a, lab.namespace
    for call, *arguments in (
        (api.delete, "instances", namespace, "s"),
        (api.delete, "leases", namespace, "vigla-agent-b"),
        (api.get, "secrets", namespace, "any"),
        (api.get, "secrets", SYSTEM, "any"),
        (api.patch, "configurations", namespace, "cam", {}),
        (api.patch, "nodes", None, "a", {}),
        (api.create, "pods", namespace, {}),
    ):
        assert "is forbidden: User" in refusal(call, *arguments)


def test_a_token_of_no_node_writes_nothing(lab):
    unbound = lab.plane.client(lab.plane.token("vigla-agent"))
    patch = {"spec": {"capacity": 9}}
    assert "names no node" in refusal(unbound.patch, "instances", lab.namespace, "s", patch)


def test_the_largest_instance_is_within_the_cost_limit(lab):
    nodes = ["a", *(f"node-{number}.example.com" for number in range(249))]
    usage = {f"big-{number}": nodes[1] for number in range(999)}
    lab.api.create("instances", lab.namespace, instance("big", nodes, deviceUsage=usage))
    rows = [{**row(node), "name": f"p{number}"} for node in nodes for number in range(8)]
    lab.patch("instances", "big/status", {"status": {"healthyNodes": nodes, "probes": rows}})

    claim = {"spec": {"deviceUsage": {"big-999": "a"}}}
    eventually(lambda: lab.agent_a.patch("instances", lab.namespace, "big", claim))
    withdrawal = {"status": {"healthyNodes": nodes[1:], "probes": rows[8:]}}
    assert name_of(lab.agent_a.patch("instances", lab.namespace, "big/status", withdrawal)) == "big"
