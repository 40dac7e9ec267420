"""Random faults, with every revision checked. SEED and FAULTS choose the run. A seed fixes the
faults and their order, and not how they interleave with the daemons."""

import collections
import os
import random
import time

import pytest

from tests.chaos.faults import Faults
from tests.chaos.judge import Judge
from tests.chaos.recorder import Recorder
from tests.chaos.site import GRACE_SECONDS, NODES, Site, is_always_there
from tests.harness.control_plane import ControlPlane
from tests.harness.lab import Lab
from tests.harness.waiting import eventually

SEED = int(os.environ.get("SEED") or 1)
FAULTS = int(os.environ.get("FAULTS") or 50)
MEAN_GAP_SECONDS = 0.25
# On both sides of a lease duration and of the grace period.
DURATIONS = (0, 0.1, 0.5, 1, 3, 6, 10)
# With fewer, memory is still warming up.
ENOUGH_FOR_MEMORY = 500


@pytest.fixture
def lab(tmp_path):
    plane = ControlPlane(tmp_path, apiserver_flags=["--storage-media-type=application/json"])
    try:
        with Lab(plane.start(), tmp_path, owns_plane=True) as lab:
            yield lab
    finally:
        plane.stop()


def inflict(faults, names):
    endings = []
    for name in names:
        gap, duration = (
            faults.random.expovariate(1 / MEAN_GAP_SECONDS),
            faults.random.choice(DURATIONS),
        )
        if ending := faults.cause(name):
            endings.append((time.monotonic() + duration, ending))

        time.sleep(gap)
        for due in [item for item in endings if item[0] <= time.monotonic()]:
            endings.remove(due)
            due[1]()

    for _, ending in endings:
        ending()
    faults.by_hand |= faults.site.remove_users()
    faults.site.heal()
    # A broker that was deleted by hand many times waits out a back-off of up to five minutes.
    faults.site.wait_until_still(faults.recorder, timeout=min(60 + len(names), 420))


def inflict_and_weigh(faults, names):
    """A daemon that is killed starts afresh, so three are spared after the first part."""
    site, part = faults.site, len(names) // 5
    inflict(faults, names[:part])
    faults.spared = [*site.agents[:2], site.controllers[0]]
    inflict(faults, names[part : 2 * part])
    before = [member.footprint() for member in faults.spared]
    inflict(faults, names[2 * part :])

    for member, (old_fds, old_kib) in zip(faults.spared, before, strict=True):
        fds, kib = member.footprint()
        print(f"{member.daemon.name}: {old_fds} to {fds} descriptors, {old_kib} to {kib} KiB")
        yield fds <= old_fds + 4 and kib <= old_kib * 1.2


def test_faults_break_no_promise(lab):
    recorder = Recorder(lab.plane.etcd_url)
    site = Site(lab)
    faults = Faults(site, recorder, random.Random(SEED))
    names = faults.deck(FAULTS)
    print(
        f"\nSEED={SEED} FAULTS={FAULTS}, on {len(NODES)} agents: {dict(collections.Counter(names))}"
    )
    site.wait_until_converged()

    # Whatever the seed, the judge has a drop, a deleted broker and a doubt to look at.
    site.agents[-1].daemon.unplug()
    site.agents[0].set_availability(None)
    eventually(lambda: not any(NODES[-1] in item["spec"]["nodes"] for item in lab.instances()))
    eventually(lambda: f"{NODES[0]} cannot tell" in str(lab.instances()))
    site.heal()

    flat = []
    if FAULTS >= ENOUGH_FOR_MEMORY:
        flat = list(inflict_and_weigh(faults, names))
    else:
        inflict(faults, names)
    recorder.stop()

    judge = Judge(GRACE_SECONDS, faults.by_hand, is_always_there)
    violations = judge.judge(recorder.revisions)
    print(f"Checked: {dict(judge.counts)}")
    assert not violations, "\n".join(violations)
    assert judge.counts["members dropped after grace"] and judge.counts["brokers deleted"]
    assert judge.counts["revisions with a node that cannot tell"]
    assert site.refusals_by_policy() == []
    assert all(flat)
