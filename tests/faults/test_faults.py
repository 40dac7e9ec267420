"""Every fault of the catalogue, all at once on one cluster. Each must show as not Ready, with its
cause and a way out. What `kubectl describe` then prints is kept in build/faults/."""

import concurrent.futures
import random
import shutil

import pytest

from tests.faults import of_brokers, of_devices, of_settings  # noqa: F401
from tests.faults.catalogue import FAULTS
from tests.faults.scene import Scene, Site
from tests.harness.api import condition
from tests.harness.control_plane import REPOSITORY
from tests.harness.lab import name_of
from tests.harness.waiting import eventually

OUTPUT = REPOSITORY / "build" / "faults"
PATIENCE = 180


def inflict(fault, scene):
    then = fault.set_up(scene)
    if then:

        def all_ready():
            status = scene.subject("configurations")["status"]
            ready, wanted = status["readyDevices"].split("/")
            return ready == wanted != "0"

        eventually(all_ready, PATIENCE, interval=0.5)
        then()
    return scene


@pytest.fixture(scope="module")
def scenes(request, cluster, tmp_path_factory):
    """A future of each chosen fault's Scene."""
    chosen = [item.callspec.params["fault"] for item in request.session.items if is_ours(item)]
    numbers = random.Random(0).sample(range(10, 100), len(FAULTS))
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)

    with (
        Site(cluster, tmp_path_factory.mktemp("site")) as site,
        concurrent.futures.ThreadPoolExecutor(len(FAULTS)) as pool,
    ):
        yield {
            fault.name: pool.submit(inflict, fault, Scene(site, f"line-{number}"))
            for fault, number in zip(FAULTS, numbers, strict=True)
            if fault in chosen
        }


def is_ours(item):
    return item.originalname == test_the_cause_is_in_the_message.__name__


def check(fault, scene):
    subject = scene.subject(fault.plural)
    ready = condition(subject, "Ready")
    is_fault = fault.reason != "NoDevices"

    assert ready.get("reason") == fault.reason, ready
    assert (ready["status"] != "True") == is_fault, ready
    assert all(part in ready["message"] for part in [*fault.parts, " To fix: "]), ready
    assert "hunter2" not in str(subject["status"])

    # Its Configuration is not green either, and tells the same.
    summary = condition(scene.subject("configurations"), "Ready")
    assert summary["status"] != "True" or not is_fault, summary
    assert " To fix: " in summary["message"], summary

    described = scene.kubectl("describe", fault.plural, name_of(subject))
    last_event = described.splitlines()[-1].split()
    assert last_event[:2] == ["Warning" if is_fault else "Normal", fault.reason], described
    return described


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_cause_is_in_the_message(scenes, fault):
    scene = scenes[fault.name].result()
    described = eventually(lambda: check(fault, scene), PATIENCE, interval=0.5)

    (OUTPUT / f"{scene.name}.txt").write_text(described)
    with (OUTPUT / "key").open("a") as key:
        print(scene.name, fault.name, file=key)


def test_there_are_enough():
    assert len({fault.name for fault in FAULTS}) == len(FAULTS) >= 50
