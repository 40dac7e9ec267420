"""Both promises on a running fleet: a release stores it, and this build takes it over."""

import re
from pathlib import Path

import pytest

from tests.harness.control_plane import NO_WORKLOADS, ControlPlane
from tests.harness.lab import Lab, name_of
from tests.harness.waiting import eventually
from tests.upgrade import observing, offers
from tests.upgrade.facts import assert_kept
from tests.upgrade.fleet import Fleet
from tests.upgrade.releases import CURRENT


@pytest.fixture
def fleet(release, tmp_path_factory, tmp_path):
    def install_release(plane):
        plane.kubectl("apply", "-k", release.tree / "deploy", NO_WORKLOADS)
        plane.wait_for_crds()
        plane.wait_for_policies()
        plane.tokens["vigla-controller"] = plane.token("vigla-controller")

    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    try:
        with Lab(plane.start(install_release), tmp_path, owns_plane=True) as lab:
            yield Fleet(lab, release)
    finally:
        plane.stop()


def test_upgrade_one_part_at_a_time(release, fleet):
    lab = fleet.lab
    a, b = fleet.nodes
    fleet.fill(release)
    stored = observing.stored(fleet)
    shown = observing.shown(fleet, release)
    unseen = offers.metric_names(release) - {word for fact in shown for word in fact.split()}
    assert not unseen, "the fleet must bring out every metric, or its labels go unchecked"
    pool_file = a.pool_file.read_bytes()
    history = observing.History(lab)

    def check(plugin_build):
        history.assert_nothing_was_replaced()
        until_kept(stored, lambda: observing.stored(fleet))
        until_kept(shown, lambda: observing.shown(fleet, plugin_build))
        history.assert_nothing_was_replaced()

    # The CRDs, roles and policies.
    lab.plane.install()
    lab.kubectl("apply", "--dry-run=server", "-f", release.tree / "deploy/examples")
    check(CURRENT)

    fleet.upgrade_controller(CURRENT)
    lose_and_find_again(lab, b, other=a)
    check(CURRENT)

    fleet.upgrade_agent(a, CURRENT)
    check(CURRENT)
    lose_and_find_again(lab, b, other=a)
    lose_and_find_again(lab, a, other=b)

    fleet.upgrade_agent(b, CURRENT)
    check(CURRENT)
    # An operator's plugin may be the last to be upgraded.
    check(release)

    recover_pool_id(lab, a, pool_file)
    check_that_harm_is_noticed(fleet, stored, shown, history)


def until_kept(before, observe):
    eventually(lambda: assert_kept(before, observe()) is None, interval=0.5)


def lose_and_find_again(lab, node, other):
    node.agent.unplug()
    instance = lab.wait_members([other.name], in_grace=[node.name])
    assert instance["status"]["gracePeriods"][0]["reason"] == "NotDiscovered"

    node.agent.plug()
    lab.wait_members([node.name, other.name])
    lab.wait_ready()


def recover_pool_id(lab, node, pool_file):
    """An agent needs its file only when deviceUsage has lost a slot."""
    usage = lab.usage("plc")
    assert list(usage.values()) == [f"C:plc-0:{node.name}"]

    node.agent.stop()
    # Only the release's file may help, not one that the new agent has written since.
    for path in filter(Path.is_file, node.pool_file.parent.iterdir()):
        path.unlink()
    node.pool_file.write_bytes(pool_file)
    wipe = [{"op": "replace", "path": "/spec/deviceUsage", "value": {}}]
    lab.patch("instances", name_of(lab.instance("plc")), wipe)
    node.start_agent(CURRENT)
    eventually(lambda: lab.usage("plc") == usage)


def check_that_harm_is_noticed(fleet, stored, shown, history):
    lab = fleet.lab

    # That slot is back, but it was gone for a moment.
    with pytest.raises(AssertionError, match=r"deviceUsage\.plc-"):
        history.assert_nothing_was_replaced()

    # The controller now does what an upgrade must not.
    lab.edit("gone", gracePeriodSeconds=7200)
    lab.edit("stick", brokerSpec={"brokerPodSpec": {"hostname": "other"}})
    lab.delete("configurations", "typo")
    harms = (
        r"gone-\w+\.gracePeriods\[a\]\.expiresAt",
        r"stick-\w+-pod\.uid",
        r"stick-\w+-pod\.annotations\.vigla/spec-hash",
        r"controller: vigla_configurations has configuration=typo",
        r"nodes\.nodes\[\]\.errors\[\]\.reason",
    )

    def all_are_noticed():
        now = observing.stored(fleet) | observing.shown(fleet, CURRENT)
        lost = "\n".join((stored | shown) - now)
        assert [harm for harm in harms if not re.search(harm, lost)] == []
        return any(event["type"] == "DELETED" for event in history.events["pods"])

    eventually(all_are_noticed, interval=0.5)
