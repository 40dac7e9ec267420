"""The first promise, as far as it shows without a cluster."""

import shutil

import pytest

from tests.harness.control_plane import REPOSITORY
from tests.upgrade import offers
from tests.upgrade.facts import assert_kept
from tests.upgrade.releases import CURRENT, RELEASES, Build, output_of, unpack


@pytest.mark.parametrize("offer", offers.OFFERS)
def test_what_the_release_offered_is_still_there(release, offer):
    assert_kept(offer(release), offer(CURRENT))


@pytest.mark.parametrize(
    ("offer", "files", "old", "new", "complaint"),
    [
        (offers.flags, "build/bin/*", "settle-time", "settle-tyme", "controller --settle-time"),
        (offers.flags, "build/bin/*", "deregister\0", "unregister\0", "deregister --help"),
        (offers.flags, "build/bin/*", "AGENT_NODE", "VIGLA_NODE", "agent AGENT_NODE_NAME"),
        (offers.crd_fields, "crds/*", "expiresAt", "endsAt", "gracePeriods[].expiresAt"),
        (offers.reasons, "build/bin/*", "SlotFreed", "SlotEmpty", "SlotFreed"),
        (offers.reasons, "build/bin/*", "NoAgent", "NoNodes", "NoAgent"),
        (offers.annotations, "build/bin/*", "vigla/score", "vigla/grade", "vigla/score"),
        (offers.metric_names, "build/bin/*", "_relists_", "_reloads_", "vigla_relists_total"),
        (offers.alerts, "deploy/alerts.yaml", "alert: Vigla", "alert: ", "Vigla"),
        (offers.make_targets, "Makefile", "\nundeploy:", "\nremove:", "undeploy"),
    ],
)
def test_a_renaming_is_noticed(release, tmp_path, offer, files, old, new, complaint):
    changed = copy_of(release, tmp_path)
    for path in changed.tree.glob(files):
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))

    with pytest.raises(AssertionError, match="no longer so") as failure:
        assert_kept(offer(release), offer(changed))
    assert complaint in str(failure.value)


def test_a_moved_manifest_is_noticed(release, tmp_path):
    changed = copy_of(release, tmp_path)
    (changed.tree / "deploy/overlays").rename(changed.tree / "deploy/variants")

    with pytest.raises(AssertionError, match="deploy/overlays/k0s"):
        assert_kept(offers.manifest_paths(release), offers.manifest_paths(changed))


def copy_of(release, directory):
    tree = directory / "tree"
    shutil.copytree(release.tree, tree, ignore=shutil.ignore_patterns("tests", "obj", "lib"))
    return Build(tree, tree / "build/bin")


def test_a_shallow_clone_is_told_what_to_do(tmp_path):
    clone = tmp_path / "clone"
    output_of("git", "clone", "--depth=1", "--no-checkout", REPOSITORY.as_uri(), clone)

    with pytest.raises(SystemExit, match="git fetch --unshallow"):
        unpack(RELEASES["first"], tmp_path / "tree", clone)
    assert not (tmp_path / "tree").exists()
