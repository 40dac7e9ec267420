"""The judge can fail."""

import pytest

from tests.chaos.judge import Judge
from tests.chaos.recorder import Revision

NOW = 1893456000  # 2030-01-01T00:00:00Z
CONFIGURATION = {
    "kind": "Configuration",
    "metadata": {"name": "cam", "uid": "c"},
    "spec": {"capacity": 1, "image": "broker:1"},
}
POD = {
    "kind": "Pod",
    "metadata": {
        "name": "pod",
        "uid": "p",
        "annotations": {"vigla/node": "a"},
        "ownerReferences": [{"kind": "Instance", "uid": "i"}],
    },
    "spec": {"containers": [{"image": "broker:1"}]},
}


def instance(nodes="ab", healthy="ab", usage=None, **status):
    return {
        "kind": "Instance",
        "metadata": {"name": "cam-1", "uid": "i", "ownerReferences": [{"uid": "c"}]},
        "spec": {"nodes": [*nodes], "deviceUsage": usage or {}},
        "status": {"healthyNodes": [*healthy], **status},
    }


def in_grace(since, expires, reason="NotDiscovered"):
    times = {"since": f"2030-01-01T00:00:0{since}Z", "expiresAt": f"2030-01-01T00:00:0{expires}Z"}
    return instance(healthy="a", gracePeriods=[{"node": "b", "reason": reason, **times}])


def violations(old, new, **options):
    nodes = [{"kind": "Node", "metadata": {"name": name, "uid": name}} for name in "ab"]
    history = [*((None, item) for item in (*nodes, CONFIGURATION, instance(), POD)), (old, new)]
    revisions = [Revision(number, NOW + 5, *pair) for number, pair in enumerate(history)]
    return Judge(grace_seconds=4, **options).judge(revisions)


@pytest.mark.parametrize(
    ("old", "new", "violation"),
    [
        (instance(), instance(healthy="abc"), "not within spec.nodes"),
        (None, instance(conditions=[{"type": "Healthy", "status": "False"}]), "Healthy is False"),
        (instance(healthy="a"), instance(healthy="b"), "has removed another"),
        (instance(healthy="a"), instance("a", "a"), "without grace"),
        (instance(), None, "without grace"),
        (in_grace(2, 6), instance("a", "a"), "before its deadline"),
        (in_grace(2, 3), instance("a", "a"), "before its deadline"),
        (in_grace(1, 5), instance("a", "a"), None),
        (instance(usage={"s": "a"}), instance(usage={"s": "C:cam-0:b"}), "has passed from a"),
        (POD, None, "without a cause"),
    ],
)
def test_violations_are_found(old, new, violation):
    found = violations(old, new)
    assert violation in found[0] if violation else not found


@pytest.mark.parametrize(
    ("old", "new", "violation"),
    [
        (instance(), instance(healthy="a"), "has withdrawn a device that is there"),
        (instance(), in_grace(1, 5, reason="AgentLost"), None),
        (in_grace(1, 5), instance("a", "a"), "although its device is there"),
        (in_grace(1, 5, reason="AgentLost"), instance("a", "a"), None),
    ],
)
def test_a_device_that_is_there_must_stay(old, new, violation):
    found = violations(old, new, is_there=lambda instance, node: True)
    assert violation in found[0] if violation else not found


@pytest.mark.parametrize(("deleted", "has_cause"), [("a", True), ("b", False)])
def test_an_unready_broker_may_leave_a_node_that_is_deleted(deleted, has_cause):
    nodes = {name: {"kind": "Node", "metadata": {"name": name, "uid": name}} for name in "ab"}
    history = [(None, item) for item in (*nodes.values(), CONFIGURATION, instance(), POD)]
    history += [(nodes[deleted], None), (POD, None)]
    revisions = [Revision(number, NOW, *pair) for number, pair in enumerate(history)]
    assert bool(Judge(grace_seconds=4).judge(revisions)) != has_cause


EVICTED = {"conditions": [{"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"}]}
USER = {"kind": "Pod", "metadata": {"name": "user-1", "uid": "u"}, "status": EVICTED}


@pytest.mark.parametrize(
    ("earlier", "outdated", "has_cause"),
    [
        (instance(), False, False),
        (instance(), True, True),
        (in_grace(1, 5), False, True),
        (in_grace(2, 6), False, False),
        (in_grace(1, 5, reason="AgentLost"), False, False),
    ],
)
def test_an_eviction_needs_a_loss_past_its_grace_or_a_change(earlier, outdated, has_cause):
    holders = [{"pod": "user-1", "node": "b", "outdated": outdated}]
    held = {**earlier, "status": {**earlier["status"], "holders": holders}}
    revisions = [Revision(1, NOW, None, held), Revision(2, NOW + 5, USER, None)]
    assert bool(Judge(grace_seconds=4).judge(revisions)) != has_cause
